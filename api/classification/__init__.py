"""Labelling photos with an image classifier."""
