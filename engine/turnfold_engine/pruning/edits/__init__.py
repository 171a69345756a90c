"""The edits that both of a plan's authors are made of."""
