"""`turnfold gateway` and `turnfold run`. Their help works without the extra that they need to run."""
