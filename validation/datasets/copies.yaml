quick:
  tier: quick
  cases:
    - {op: reshape, shape: [2, 3, 10], to: [4, -1, 5], target: generic}
    - {op: pad, shape: [2, 3, 5], padding: [[0, 1], [2, 0], [1, 3]], value: -1.5, target: cpu}
    - {op: cast, shape: [3, 21], to: f16, target: generic}
    - {op: cast, shape: [3, 21], dtype: qasymm8, to: qasymm8_signed, target: cpu}
    - {op: permute, shape: [2, 3, 5, 19], order: [0, 2, 3, 1], target: cpu}
    - {op: permute, shape: [2, 9, 6], order: [2, 0, 1], dtype: f16, target: generic}
    - {op: permute, shape: [2, 3, 2, 12], order: [0, 2, 3, 1], target: generic, tensor_padding: none}
    - {op: strided_slice, shape: [4, 5, 9], slices: [[1, 3], [null, null, -2]], dtype: s64}
    - {op: concatenate, shapes: [[2, 3, 5], [2, 3, 8]], axis: -1}
    - {op: depth_to_space, shape: [2, 2, 3, 12], block: 2}
    - {op: space_to_depth, shape: [2, 4, 6, 3], block: 2}

moves:
  pairs:
    move:
      - {op: reshape, shape: [1], to: []}
      - {op: reshape, shape: [2, 3, 4, 8], to: [2, -1]}
      - {op: reshape, shape: [6, 35], to: [7, 3, 2, 5]}
      - {op: reshape, shape: [200, 96], to: [96, 200]}
      - {op: pad, shape: [1..20], padding: [[0..9, 0..9]]}
      - {op: pad, shape: [2, 1..6, 1..6, 8], padding: [[0, 0], [0..2, 1], [1, 0..2], [0, 0]]}
      - {op: pad, shape: [2, 3, 1..9], padding: [[1, 0], [0, 2], [0..3, 0..3]], value: 0.1}
    dtype: [f16, f32, f64]
    target: &targets [cpu, generic]
    tensor_padding: &paddings [random, aligned, none]

short_rows:
  fixed: {op: permute, target: generic}
  pairs:
    move:
      - {shape: [2, 3, 5, 16], order: [0, 2, 3, 1]}
      - {shape: [2, 3, 4, 7], order: [0, 2, 3, 1]}
      - {shape: [3, 2, 24], order: [0, 2, 1]}
      - {shape: [3, 5, 8], order: [2, 1, 0]}
      - {shape: [1, 3, 224, 224], order: [0, 2, 3, 1]}
    dtype: [f16, f32, u8]
    tensor_padding: [none, aligned]

cast:
  rounds: 2
  fixed: {op: cast}
  pairs:
    dtype: [f16, f32, qasymm8, qasymm8_signed]
    to: [f16, f32, qasymm8, qasymm8_signed]
    shape: [[1..300], [2..9, 16], [2, 2..5, 2..5, 1..19]]
    target: *targets
    tensor_padding: *paddings

cast_limits:
  fixed: {op: cast, shape: [9, 33]}
  cases:
    - {to: f16, data: {src: [-100000, 100000]}}
    - {to: f16, data: {src: [-0.0001, 0.0001]}}
    - {to: qasymm8, data: {src: [-1000, 1000]}}
    - {to: f32, dtype: f64}
    - {to: f64, needs: [double]}
  pairs:
    target: *targets

plain_casts:
  fixed: {op: cast, shape: [3, 1..40]}
  pairs:
    source:
      - {dtype: f16, data: {src: [-300, 300]}}
      - {dtype: f32, data: {src: some_nan}}
      - {dtype: s8}
      - {dtype: u8}
      - {dtype: s32}
      - {dtype: s64}
      - {dtype: bool}
    to: [f16, f32, s8, u8, s32, s64, bool]
    target: *targets

rearrangements:
  pairs:
    move:
      - {op: permute, shape: [2, 3, 2..9, 2..40], order: [0, 2, 3, 1]}
      - {op: permute, shape: [2, 2..9, 2..40, 3], order: [0, 3, 1, 2]}
      - {op: permute, shape: [32, 2, 16], order: [2, 1, 0]}
      - {op: permute, shape: [257..270, 257..270], order: [1, 0]}
      - {op: permute, shape: [2, 3, 4, 1..9], order: [2, 0, 1, 3]}
      - {op: permute, shape: [2, 3, 2, 3, 2, 3, 1], order: [6, 4, 2, 0, 5, 3, 1]}
      - {op: strided_slice, shape: [5, 32], slices: [[1, -1], [8, 24]]}
      - {op: strided_slice, shape: [5, 6, 21], slices: [[-1, 0, -2], [0, 99, 50], [null, null, -1]]}
      - {op: strided_slice, shape: [5, 6], slices: [[3, 1]]}
      - {op: concatenate, shapes: [[2, 3, 1..9], [2, 3, 0], [2, 3, 16]], axis: -1}
      - {op: concatenate, shapes: [[2, 1..4, 8], [2, 1..4, 8]], axis: 1}
      - {op: depth_to_space, shape: [2, 2, 3, 18], block: 3}
      - {op: depth_to_space, shape: [1, 3, 2, 32], block: 2, channel_major: true}
      - {op: space_to_depth, shape: [2, 4, 6, 1..9], block: 2}
      - {op: space_to_depth, shape: [1, 6, 3, 2], block: 3, channel_major: true}
    dtype: [f16, f32, s64, u8]
    layout: [nhwc, nchw]
    target: *targets
    tensor_padding: *paddings

refused:
  cases:
    - {op: permute, shape: [2, 3, 4], order: [1, 0], refused: every axis}
    - {op: strided_slice, shape: [4], slices: [[0, 4, 0]], refused: a step other than 0}
    - {op: concatenate, shapes: [[2, 3], [4, 3]], axis: 1, refused: only along axis 1}
    - {op: depth_to_space, shape: [1, 2, 2, 6], block: 2, refused: do not fill blocks}
    - {op: space_to_depth, shape: [1, 3, 2, 6], block: 2, refused: must divide}
