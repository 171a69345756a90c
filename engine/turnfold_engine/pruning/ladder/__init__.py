"""The ladder, which prunes by rule: it replays a stored plan, or runs stages in order to make a new one."""
