"""Checks of a device's results against float64 references; see docs/validation.md."""
