"""What the agent is still working with: excerpts and names that outlive the pruning of their tool items."""
