# The tile follows the number of compute units, so the cases vary that.

quick:
  tier: quick
  fixed: {target: nvidia, bias: true}
  cases:
    - {op: separable_block, height: 9, width: 11, channels: 12, outputs: 21, kernel: 3, stride: 2, same: true, act: relu6}
    - {op: separable_block, height: 7, width: 6, channels: 8, expanded: 24, outputs: 8, kernel: 3, same: true, act: relu6, residual: true, dtype: f16}
    - {op: separable_block, target: cpu, height: 9, width: 11, channels: 16, outputs: 21, kernel: 3, stride: 2, same: true, act: relu6}
    - {op: separable_block, target: cpu, height: 11, width: 9, channels: 5, expanded: 32, outputs: 5, kernel: 3, same: true, act: relu6, residual: true}
    - {op: classifier_head, shape: [2, 3, 4, 20], outputs: 37, dtype: f16, to_f32: true}
    - {op: rounding_convolution, dtype: f16, height: 9, width: 8, channels: 3, outputs: 12, kernel: 3, stride: 2, same: true}

separable:
  rounds: 3
  fixed: {op: separable_block}
  pairs: &separable
    target: [generic, nvidia, intel]
    units: &units [{device: {compute_units: 1}}, {device: {compute_units: 8}}, {device: {compute_units: 132}}]
    dtype: [f16, f32]
    batch: [1, 2..3]
    height: [1..3, 7, 8..20]
    width: [1..3, 7, 8..30]
    channels: [4, 8, 12, 32, 72]
    expanded: [null, 8, 72]
    outputs: [1..7, 24, 25..140]
    kernel: [3, 5, [1..4, 1..4]]
    stride: [1, 2, [1..3, 1..3]]
    pad_top: &pads [0, 1, 2]
    pad_left: *pads
    pad_bottom: *pads
    pad_right: *pads
    bias: [false, true]
    act: [null, relu6, hard_swish]
    residual: [false, true]
    tensor_padding: [random, aligned, none]

bands:
  rounds: 2
  fixed: {op: separable_block, target: cpu}
  pairs:
    <<: *separable
    target: [cpu]
    units:
      - {device: {compute_units: 1, vector_width: 4}}
      - {device: {compute_units: 1, vector_width: 8, local_memory_bytes: 32768}}
      - {device: {compute_units: 5, vector_width: 16}}
    width: [1..3, 7, 8..16]
    channels: [16, 32]
    expanded: [null, 16, 48]

tf32:
  fixed: {op: separable_block, needs: [tensor_cores]}
  pairs:
    <<: *separable
    target: [nvidia]
    units: [{device: {tf32: true, compute_units: 1}}, {device: {tf32: true, compute_units: 132}}]
    dtype: [f32]

head:
  fixed: {op: classifier_head, target: nvidia}
  pairs:
    units: *units
    shape: [[1, 7, 7, 256], [2..3, 1..9, 1..9, 4], [2, 2, 3, 40], [1, 1, 1, 1028]]
    outputs: [1..7, 64, 1001]
    dtype: [f16, f32]
    to_f32: [false, true]
    bias: [false, true]
    tensor_padding: [random, aligned, none]

rounding:
  fixed: {op: rounding_convolution, dtype: f16, height: 5..20, width: 5..20, outputs: 1..70}
  pairs:
    target: [cpu, generic, nvidia, bifrost]
    layout: [nhwc, nchw]
    channels: [3, 8, 16]
    kernel: [1, 3, 7]
    stride: [1, 2]
    same: [false, true]
    tensor_padding: [random, aligned, none]
