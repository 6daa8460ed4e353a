# NVIDIA GPUs, timed on an H200.
based_on: generic

persistent_gpu:
  # Only where the host would be the limit. With few launches, or long ones, the GPU does better
  # with several work-groups to a compute unit.
  - {when: {specialize: true, launches: {min: 24}, flops: {max: 800000000}, bytes: {max: 12000000}}, enabled: true}

convolution:
  # Winograd has to save more than its two further launches cost.
  - when: {type: F32, taps: [9, 25], stride: 1, channels: {min: 64}, outputs: {min: 64}, flops_per_unit: {min: 8000000}}
    method: WINOGRAD
  - when: {type: F32, taps: {min: 49}, stride: 1, channels: {min: 64}, outputs: {min: 64}, side: {min: 48}, pixels: {min: 16384}}
    method: FFT_TILED

merged_groups: # Estimated from the speeds of the tiles, and not timed.
  - {when: {type: F16, tensor_cores: true}, width: 32, most: 64}

gemm:
  - variant: TENSOR_CORE # TILED where the type or the device rules it out

short_normalization:
  - {when: {vectors: {max: 256}}, team: 32, kept: 8}
  - {when: {vectors: {max: 128}}, kept: 4}
  - {when: {vectors: {max: 64}}, kept: 2}
  - {when: {vectors: {max: 32}}, team: 16}
  - {when: {vectors: {max: 16}}, team: 8}

attention:
  - tensor_cores: true

gather:
  - {when: {type: F16, inner: {min: 8}}, vector: 8, chunk: 8}

depthwise:
  - {when: {filter: 3, outputs_per_unit: {min: 8192}}, height: 7}
  - {when: {stride: 2, type: [F32, F64]}, height: 2}
  - {when: {filter: [5, 7], type: F16, layout: NHWC, outputs_per_unit: {min: 8192}}, width: 7, vector: 2}

fused_block:
  - {when: {tensor_cores: false, pixels_per_unit: {min: 256}}, work_group: 128}
  - when: {tensor_cores: true}
    cycles: {group: 175, product: 0.0008, weight: 0.016, tap: 0.0075, input: 0.06, sum: 0.08}
    stall: 2.0
    resident: 3
