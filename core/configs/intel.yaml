# Intel GPUs. Not timed on the hardware.
based_on: generic

# A SIMD-16 thread has 64 floats of registers a lane, too few for an 8x8 share.
gemm_tiled:
  - {when: {outputs_per_unit: {min: 16384}, n: {min: 96}, m: {min: 5}}, rows: 64, item_rows: 4}
