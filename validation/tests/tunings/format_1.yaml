weftcl_tuning: 1
devices:
  Oclgrind Simulator | 1 units | Oclgrind 21.10 | cpu:
  - section: gemm_registers
    when: {variant: NATIVE, m: 16, n: 16, k: 144, batches: 1, ragged_k: false, type: F32,
      sums: F32, loader: image, constant_b: true, vector_width: 4}
    fields:
      rows: [6]
      vectors: 4
  pthread-haswell-AMD EPYC | 2 units | 3.1+debian | bifrost:
  - section: gemm_registers
    when: {variant: NATIVE_BIFROST, m: 784, n: 16, k: 144, batches: 1, ragged_k: false,
      type: F32, sums: F32, loader: matrix, constant_b: true, vector_width: 8}
    fields:
      rows: [5]
      vectors: 2
      vector_lhs: false
  - section: gemm_registers
    when: {variant: NATIVE_BIFROST, m: 784, n: 16, k: 144, batches: 1, ragged_k: false,
      type: F32, sums: F32, loader: image, constant_b: true, vector_width: 8}
    fields:
      rows: [5]
      vectors: 2
      vector_lhs: false
  - section: launch
    when: {kernel: pack_panels, steps: 576, vector_width: 8}
    fields: {work_group: 128}
  - section: launch
    when: {kernel: gemm_registers, steps: 314, vector_width: 8}
    fields: {work_group: 128}
  - section: gemm_registers
    when: {variant: NATIVE_BIFROST, m: 784, n: 24, k: 16, batches: 1, ragged_k: false,
      type: F32, sums: F32, loader: matrix, constant_b: true, vector_width: 8}
    fields:
      rows: [5]
      vectors: 2
      vector_lhs: false
  - section: depthwise
    when: {layout: NHWC, type: F32, filter: 3, stride: 1, plain: true, width: 28,
      channels: 24, outputs_per_unit: 9408, vector_width: 8}
    fields: {vector: 8, width: 7}
  - section: convolution
    when: {flops_per_unit: 1806336.0, direction: forward, type: F32, layout: NHWC,
      taps: 9, stride: 1, channels: 16, outputs: 16, groups: 1, pixels: 784, flops: 3612672,
      side: 28, vector_width: 8}
    fields: {method: INDIRECT}
  - section: launch
    when: {kernel: patch_offsets, steps: 7056, vector_width: 8}
    fields: {work_group: 128}
  - section: gemm_registers
    when: {variant: NATIVE_BIFROST, m: 784, n: 16, k: 144, batches: 1, ragged_k: false,
      type: F32, sums: F32, loader: indirect, constant_b: true, vector_width: 8}
    fields:
      rows: [5]
      vectors: 2
      vector_lhs: false
      vector: 16
  - section: launch
    when: {kernel: pack_panels, steps: 1152, vector_width: 8}
    fields: {work_group: 128}
  - section: launch
    when: {kernel: gemm_registers, steps: 157, vector_width: 8}
    fields: {work_group: 128}
