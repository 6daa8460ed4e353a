# NVIDIA GPUs.
based_on: generic
