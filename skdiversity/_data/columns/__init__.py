"""The columns of X: which kind each one is, and its values read as that kind."""
