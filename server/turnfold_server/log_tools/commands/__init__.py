"""`turnfold compact` and `turnfold simulate`."""
