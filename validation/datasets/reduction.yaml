quick:
  tier: quick
  cases:
    - {op: reduction, operation: mean, shape: [2, 7, 9, 21], axes: [1, 2], target: generic}
    - {op: reduction, operation: arg_max, shape: [3, 70], axes: -1, keep_dims: false, target: generic}
    - {op: reduction, operation: sum, shape: [3, 2, 19], axes: [0, 2], dtype: s64, target: cpu}
    - {op: layer_normalization, shape: [2, 3, 35], gamma: [35], beta: [35], target: cpu}
    - {op: rms_normalization, shape: [2, 3, 136], affine: [gamma], target: generic, dtype: f16}
    # On a device without tensor cores, this is one more case of the kernel for any row.
    - {op: layer_normalization, shape: [3, 24], target: nvidia, dtype: f16}
    - {op: group_normalization, shape: [2, 3, 4, 6], num_groups: 2, affine: [gamma], target: generic}
    - {op: local_response, shape: [2, 3, 4, 6], size: 3, alpha: 0.5, target: cpu}

totals:
  fixed: {op: reduction}
  pairs:
    operation: [sum, mean, sum_square, l2, max, min]
    extent: &extents
      - {shape: [], axes: null}
      - {shape: [2..5, 1..40], axes: -1}
      - {shape: [2, 2..9, 2..9, 1..40], axes: [1, 2]}
      - {shape: [2, 3, 33..40, 32], axes: [0, 2, 3]}
      - {shape: [1100..1200, 20], axes: 0}
      - {shape: [3, 4, 5], axes: []}
      - {shape: [30, 3000..3100], axes: null}
      - {shape: [2, 0, 5], axes: 1}
    dtype: [f16, f32, f64]
    keep_dims: [false, true]
    values: [{}, {data: {src: some_nan}}, {data: {src: [0.1, 0.11]}}]
    target: &targets [cpu, generic, midgard]
    tensor_padding: &paddings [random, aligned, none]

integers:
  fixed: {op: reduction}
  pairs:
    operation: [{operation: sum}, {operation: mean, data: {src: [0, 99]}}, {operation: max}, {operation: min}]
    extent: *extents
    dtype: [s8, u8, s32, s64]
    target: *targets

positions:
  fixed: {op: reduction}
  pairs:
    operation: [arg_max, arg_min]
    extent:
      - {shape: [2..9, 1..40], axes: 1}
      - {shape: [2, 2100..2200], axes: -1}
      - {shape: [2, 2..70, 3, 1..19], axes: 1}
      - {shape: [5, 3], axes: 0}
    values: [{}, {data: {src: some_nan}}, {data: {src: -.inf}}, {dtype: f16}, {dtype: u8}, {dtype: s64}, {dtype: bool}]
    last_index: [false, true]
    keep_dims: [false, true]
    target: *targets
    tensor_padding: *paddings

limits:
  fixed: {op: reduction}
  cases:
    - {operation: max, shape: [4, 3], axes: 1, dtype: bool}
    - {operation: min, shape: [4, 0], axes: 1, dtype: bool}
    - {operation: mean, shape: [256, 256, 4], axes: [0, 1], dtype: f16, data: {src: 1.5}}
    - {operation: sum, shape: [40, 9], axes: 0, target: generic, device: {max_work_group_size: 4}}
    - {operation: arg_max, shape: [4, 3], axes: null, refused: needs one axis}
    - {operation: sum, shape: [4, 3], axes: [1, -1], refused: no axis twice}
    - {operation: l2, shape: [4, 3], axes: 0, dtype: s32, refused: must be F16}

normalization:
  pairs:
    layer:
      - {op: layer_normalization, shape: [2..9, 2..40]}
      - {op: layer_normalization, shape: [2, 3, 96], gamma: [96], beta: [96], act: gelu}
      - {op: layer_normalization, shape: [3, 1025..3000], beta: [1]}
      - {op: layer_normalization, shape: [2, 2, 768], gamma: [1, 768]}
      - {op: rms_normalization, shape: [2..9, 2..200], affine: [gamma, beta], act: relu}
      - {op: rms_normalization, shape: [2, 4096]}
      - {op: layer_normalization, shape: [2, 3, 4, 5], axes: [1, 2, 3], gamma: [3, 4, 5], epsilon: 0.1}
      - {op: layer_normalization, shape: [2, 40, 4, 5], axes: 1, beta: [40, 1, 1]}
      - {op: group_normalization, shape: [2, 5..9, 5..9, 1..20], affine: [gamma, beta], act: relu}
      - {op: group_normalization, shape: [2, 40, 30, 32], num_groups: 4, affine: [beta]}
      - {op: group_normalization, shape: [3, 2..9, 6], num_groups: 2}
      - {op: local_response, shape: [2, 3, 4, 1..20], size: 5}
      - {op: local_response, shape: [2, 5, 16], size: 4, alpha: 2, beta: 0.5, kappa: 2}
    layout: [nhwc, nchw]
    dtype: [f16, f32, f64]
    values: [{}, {data: {src: [300, 310]}}]
    target: *targets
    tensor_padding: *paddings

rows_in_registers:
  fixed: {target: nvidia, needs: [tensor_cores]}
  pairs:
    shape: [[1, 8], [3, 7, 96], [33, 136], [2, 9, 384], [5, 768], [3, 1024], [2, 2048]]
    layer:
      - {op: layer_normalization}
      - {op: rms_normalization, affine: [gamma], act: gelu}
      - {op: rms_normalization, affine: [gamma, beta]}
    dtype: [f16, f32]
    values: [{}, {data: {src: [300, 310]}}]
    specialize: [true, false]
    tensor_padding: *paddings

large_global_pools:
  fixed: {op: pooling, batch: 2, height: 12..40, width: 12..40, channels: 1..40}
  pairs:
    kind: [max, avg]
    layout: [nhwc, nchw]
    dtype: [f16, f32]
    target: *targets
