"""How many tokens images and files cost. Text is counted by the `Tokenizer` that the server gives."""
