"""Sets coding agents up to use this installation, checks that, and undoes it.

Each host loads a plugin from a folder of its own accord, so none of its settings is ever edited. The one file of the
user's that changes is the shell's start-up file, for Codex.
"""
