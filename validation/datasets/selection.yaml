quick:
  tier: quick
  cases:
    - {op: gather, shape: [3, 5, 2, 9], indices: [2, 3], axis: 1, target: generic}
    - {op: tile, shape: [2, 1, 5], multiples: [2, 3, 2], target: cpu}
    - {op: pad, shape: [2, 4, 5], padding: [[0, 0], [2, 1], [1, 3]], mode: reflect, target: cpu}
    - {op: gather, shape: [7, 19], indices: [2, 9], axis: 0, fills: true, dtype: f16, target: nvidia}
    - {op: resize, shape: [2, 4, 5, 9], size: [7, 3], dtype: f16, target: generic}
    - {op: resize, shape: [2, 4, 5, 9], size: [7, 3], interpolation: nearest, target: generic}
    - {op: resize, shape: [1, 9, 5, 3], size: [4, 7], interpolation: area, dtype: u8, target: cpu}

moves:
  pairs:
    move:
      - {op: gather, shape: [2..9], indices: [], axis: 0}
      - {op: gather, shape: [3, 2..9], indices: [2, 300], axis: -1, index_type: s32}
      - {op: gather, shape: [5, 3, 16], indices: [7], axis: 0}
      - {op: gather, shape: [2, 5, 3, 1], indices: [2, 2], axis: 1}
      - {op: gather, shape: [4, 50, 47], indices: [20], axis: 0, index_type: s32}
      - {op: tile, shape: [3, 1, 1], multiples: [1, 4, 9]}
      - {op: tile, shape: [2, 3, 2, 3], multiples: [2, 2, 3, 2]}
      - {op: tile, shape: [2, 3], multiples: [0, 2]}
      - {op: pad, shape: [3, 1..9], padding: [[1, 0], [2, 2]], value: 1}
      - {op: pad, shape: [2, 3, 4, 8], padding: [[0, 0], [1, 2], [9, 0], [0, 0]], mode: reflect}
      - {op: pad, shape: [3, 1..9], padding: [[0..2, 1], [1, 0..4]], mode: edge}
      - {op: pad, shape: [3, 4], padding: [[2, 5], [0, 4]], mode: wrap}
      - {op: pad, shape: [3, 4, 5], padding: [[1, 1], [0, 0], [3, 2]], mode: symmetric}
      - {op: resize, shape: [2, 3, 4, 8], size: [6, 12], interpolation: nearest}
    dtype: [f16, f32, s64, u8]
    target: &targets [cpu, generic]
    tensor_padding: &paddings [random, aligned, none]

gather_or_zero:
  fixed: {op: gather, fills: true}
  pairs:
    target: [cpu, generic, nvidia, bifrost]
    dtype: [f16, f32]
    index_type: [s32, s64]
    sizes:
      - {shape: [2..9, 16], indices: [40], axis: 0}
      - {shape: [5, 1..50], indices: [3, 7], axis: 0}
      - {shape: [2, 5, 3, 8], indices: [9], axis: 1}
    tensor_padding: [random, aligned, none]

resize:
  fixed: {op: resize}
  pairs:
    extents:
      - {shape: [1..2, 2..9, 2..9, 1..19], size: [10..25, 10..25]}
      - {shape: [2, 10..25, 10..25, 8], size: [2..9, 2..9]}
      - {shape: [1, 6, 1, 3], size: [1, 4]}
      - {shape: [1, 5, 7, 16], size: [7, 5], scales: [1.5, 0.75]}
      - {shape: [3, 4, 5], size: [9, 2], axes: [-1, 0]}
    filter:
      - {interpolation: nearest}
      - {interpolation: nearest, rounding: round_prefer_ceil}
      - {interpolation: nearest, rounding: floor}
      - {interpolation: nearest, rounding: ceil}
      - {interpolation: linear}
      - {interpolation: linear, antialias: true}
      - {interpolation: area}
      - {interpolation: cubic}
      - {interpolation: cubic, cubic_coefficient: -0.5, antialias: true, exclude_outside: true}
    grid:
      - sampling: half_pixel
      - sampling: half_pixel_symmetric
      - sampling: pytorch_half_pixel
      - sampling: asymmetric
      - sampling: align_corners
      - {sampling: align_corners, regions: [[0.25, 0.75], [0, 0.5]]}
    layout: [nhwc, nchw]
    dtype: [f16, f32, u8, s8]
    target: *targets
    tensor_padding: *paddings

# Both axes in one kernel, as on a desktop GPU.
resize_in_one_pass:
  fixed: {op: resize}
  pairs:
    shape: [[2, 2..9, 2..9, 16], [1, 1, 5, 17..40], [1, 20, 23, 24]]
    size: [[10..19, 10..19], [1, 3], [7, 1]]
    interpolation: [nearest, linear]
    dtype: [f16, f32, u8]
    target: [generic, nvidia]
    tensor_padding: *paddings

# Coordinates are worked out in F64, so only these, which are exact, leave F64 all its digits.
resize_doubles:
  fixed: {op: resize, shape: [2, 4, 8, 5], size: [16, 4], dtype: f64}
  pairs:
    interpolation: [nearest, linear, cubic]
    target: *targets

refused:
  cases:
    - {op: gather, shape: [0, 3], indices: [2], axis: 0, refused: is empty}
    - {op: gather, shape: [4], indices: [2], axis: 0, index_type: f32, refused: S32 or S64}
    - {op: pad, shape: [4], padding: [[1, 1]], value: 0.5, dtype: s32, refused: value is 0.5}
    - {op: resize, shape: [1, 2, 2, 1], size: [4], refused: an entry for each}
    - {op: resize, shape: [1, 2, 2, 1], size: [4, 4], dtype: s32, refused: numbers and bytes}
