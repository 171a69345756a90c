"""The kernel: it nudges the model to summarise its own history with `compress`, and keeps it from looping."""
