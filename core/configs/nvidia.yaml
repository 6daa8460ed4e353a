# NVIDIA GPUs, timed on an H200.
based_on: generic

convolution:
  - when: {type: F32, taps: [9, 25], channels: {min: 32}, outputs: {min: 32}, pixels: {min: 1024}}
    method: WINOGRAD

gemm:
  - variant: TENSOR_CORE # TILED where the type or the device rules it out

depthwise:
  - {when: {filter: 3, outputs_per_unit: {min: 8192}}, height: 7}
  - {when: {stride: 2, type: [F32, F64]}, height: 2}

fusion:
  - {when: {flops_per_unit: {max: 1500000}}, fuse: true}
  - {when: {kind: inverted_residual, k: {min: 577}}, fuse: false}
  - {when: {kind: head, pixels_per_unit: {min: 0.04}}, fuse: false}

fused_block:
  - {when: {tensor_cores: true}, cycles: {group: 300, product: 0.001, weight: 0.04, tap: 0.02, input: 0.05, sum: 0.07}}
