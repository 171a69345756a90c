"""Everything that writes a plan: the shared edits, then the ladder, the kernel and handover."""
