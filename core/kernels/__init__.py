"""One class per kernel."""
