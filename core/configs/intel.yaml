# Intel GPUs. Not timed on the hardware.
based_on: generic

# A SIMD-16 thread has 64 floats of registers a lane, too few for an 8x8 share.
gemm_tiled:
  - offered: [medium, narrow, narrowest, small, split, deep, vector]
