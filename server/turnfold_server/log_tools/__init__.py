"""The tools for saved logs: readers, the simulator, and their two commands. The rest of the server never imports it."""
