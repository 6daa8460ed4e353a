# NVIDIA GPUs, timed on an H100.
based_on: generic

convolution:
  - when: {type: F32, taps: [9, 25], channels: {min: 32}, outputs: {min: 32}, pixels: {min: 1024}}
    method: WINOGRAD

gemm:
  - {when: {m: {min: 16}}, variant: TENSOR_CORE} # TILED where the type or the device rules it out

gemm_tensor_core:
  - {when: {hopper: true}, warps_m: 4, warps_n: 1, stages: 3, warpgroups: true}
  - {when: {hopper: true, outputs_per_unit: {min: 16384}}, rows: 128, warps_m: 8}
  - {when: {hopper: true, outputs_per_unit: {min: 16384}, n: {min: 96}}, columns: 128}

fused_block:
  - {when: {flops_per_unit: {max: 1500000}}, fuse: true}
  - {when: {kind: inverted_residual, k: {min: 577}}, fuse: false}
  - {when: {kind: head, pixels_per_unit: {min: 0.04}}, fuse: false}
