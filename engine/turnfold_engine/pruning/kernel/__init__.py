"""Compression by the model, in its own words, with no way to loop."""
