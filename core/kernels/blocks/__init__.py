"""Runs of layers as one kernel: a work-group to a tile on GPUs, a work-item to a band on CPUs."""
