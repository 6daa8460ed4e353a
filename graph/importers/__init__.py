"""Readers of model files. Each gives a `Source`, and imports its format only when used."""
