"""All the text that Turnfold writes for a model to read."""
