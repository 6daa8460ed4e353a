"""One class per function."""
