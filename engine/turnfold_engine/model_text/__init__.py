"""The text that Turnfold writes for a model to read: in a view, in the kernel's answers, and in prompts."""
