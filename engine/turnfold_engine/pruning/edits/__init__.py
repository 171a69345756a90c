"""A draft of a plan, and the edits to it that the ladder and the kernel share."""
