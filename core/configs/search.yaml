# What the tuner may try, and so all that a tuning file may hold: the values of each field, in the
# order in which fields are searched. A combination that a layer or a device refuses is skipped.
# A tile's count of vectors comes before their width: too wide a vector can pass for several.

winograd:
  tile: [2, 4]

gemm_registers:
  rows: [[6], [5], [4], [8], [2], [1]]
  vectors: [2, 4, 3, 1]
  vector: [16, 8, 4, 2]
  block_bytes: [131072, 32768, 262144, 0]
  k_unroll: [4, 8, 1]
  tasks_per_unit: [8, 2, 1]
  vector_lhs: [false, true]

gemm_tiled:
  offered: [[square], [wide], [tall], [medium], [narrow], [narrowest], [small], [split], [deep], [vector]]

gemm_tensor_core:
  offered:
    - [warpgroup_square]
    - [warpgroup_wide]
    - [warpgroup_tall]
    - [warpgroup_medium]
    - [tall]
    - [narrow]
    - [narrowest]
    - [small]
    - [deep]
    - [warpgroup_128x256]
    - [warpgroup_192x192]
    - [warpgroup_128x192]
    - [sliced_wide]
    - [sliced]
    - [deepest]

gemm_tf32:
  offered: [[square], [tall], [medium], [narrow], [sliced], [deep]]

gemm_lowp:
  shapes: [[[6, 2]], [[5, 2]], [[4, 2]], [[3, 3]], [[6, 4]], [[8, 1]], [[4, 1]], [[2, 1]], [[1, 4]]]
  vector: [16, 8, 4]
  quad_unroll: [1, 2, 4]
  step_unroll: [1, 2]
  block_rows: [64, 4, 1]
  block_columns: [1024, 16, 1]
  tasks_per_unit: [64, 8, 1]

depthwise:
  vector: [16, 8, 4, 2]
  block_vectors: [128, 8, 1]
  width: [7, 4, 2, 1]
  block_tiles: [16, 1]
  height: [1, 2, 4, 7]
  halo: [false, true]

fused_band:
  sums: [12, 10, 24, 8, 4]
  strip: [7, 4, 1]
  vector: [16, 8, 4]
  cache_bytes: [196608, 65536, 393216]
  tasks_per_unit: [1, 2, 4]

fused_block:
  rank: [0, 1, 2, 3, 4, 6, 8, 12]
  work_group: [64, 128, 256]

# Late, so that another variant or method has to beat the present one at its best.
gemm:
  variant: [NATIVE, TILED, TENSOR_CORE, NATIVE_BIFROST, INTERLEAVED, INTERLEAVED_BIFROST]

convolution:
  method: [IMPLICIT_GEMM, WINOGRAD, GEMM, INDIRECT, DIRECT]

launch:
  work_group: [1, 32, 64, 128, 256]
