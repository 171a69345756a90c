"""The tokenizer that needs no vocabulary installed. Start at `estimate.py`."""
