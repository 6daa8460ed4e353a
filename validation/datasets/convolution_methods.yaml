# The methods beyond the plain products. `channels` and `outputs` are those of one group.

quick:
  tier: quick
  fixed: {op: convolution, height: 5..7, width: 5..7, channels: 2..5, outputs: 2..9, bias: true}
  cases:
    - {method: winograd, target: cpu, kernel: 3, same: true, batch: 2, height: 8, width: 9, channels: 9, residual: true, act: relu}
    - {method: winograd, target: nvidia, kernel: [5, 3], pad_top: 2, groups: 2, dtype: f16, layout: nchw, beta: 0.5}
    - {method: fft_tiled, target: nvidia, kernel: [2, 3], height: 2, width: 19, channels: 2, outputs: 2, pad_left: 1, act: relu}
    - {method: indirect, target: cpu, kernel: 3, stride: 2, same: true, groups: 2}
    - {method: direct, target: cpu, depth: 3, kernel: [2, 1, 3], pad_front: 1, pad_right: 2, alpha: -2}

winograd:
  fixed: {op: convolution, method: winograd}
  pairs:
    target: &targets [cpu, nvidia, bifrost]
    layout: [nhwc, nchw]
    dtype: [f16, f32, f64]
    image: [{height: 1..4, width: 1..9}, {height: 11..19, width: 11..19, batch: 2}]
    kernel: [3, 5, [3, 5], [1, 3], [5, 1]]
    channels: [1, 2..15, 32]
    outputs: [1..7, 16, 17..70]
    pads: &pads [{}, {same: true}, {pad_top: 0..5, pad_left: 0..5, pad_bottom: 0..5, pad_right: 0..5}]
    groups: [1, 2..3]
    epilogue: &epilogues [{}, {bias: true, residual: true, act: relu}, {alpha: -2, beta: 0.5}]
    tensor_padding: &paddings [random, aligned, none]

transforms:
  fixed: {op: convolution}
  pairs:
    method: [fft, fft_tiled]
    target: *targets
    layout: [nhwc, nchw]
    dtype: [f16, f32, f64]
    image: [{height: 1..4, width: 1..9}, {height: 17..40, width: 17..40, batch: 2}]
    kernel: [1, 2..5, [1..9, 1..9]]
    channels: [1, 2..19]
    outputs: [1..7, 16..20]
    pads: *pads
    groups: [1, 2..3]
    epilogue: *epilogues
    tensor_padding: *paddings

in_place:
  rounds: 2
  fixed: {op: convolution, height: 1..12, width: 1..20, batch: 1..2}
  pairs:
    method: [indirect, direct]
    target: *targets
    layout: [nhwc, nchw]
    dtype: [f16, f32, f64]
    kernel: [1, 3, [1..4, 1..9]]
    stride: [1, [1..3, 1..3]]
    dilation: [1, [1..3, 1..3]]
    grouping: &groupings
      - {channels: 1..9, outputs: 1..19}
      - {channels: 16, outputs: 32, groups: 2}
      - {channels: 1..5, outputs: 2..7, groups: 2..3}
      - {channels: 1, outputs: 1, groups: 2..37}
    pads: *pads
    epilogue: *epilogues
    tensor_padding: *paddings

volumes:
  fixed: {op: convolution, depth: 1..6, height: 1..6, width: 1..9, batch: 1..2}
  pairs:
    method: [gemm, implicit_gemm, indirect, direct]
    target: *targets
    layout: [ndhwc, ncdhw]
    dtype: [f16, f32, f64]
    kernel: [1, 3, [1..3, 1..3, 1..3]]
    stride: [1, [1..3, 1..3, 1..3]]
    dilation: [1, [1..2, 1..2, 1..2]]
    grouping: *groupings
    pads: [{}, {same: true}, {pad_front: 0..3, pad_back: 0..3, pad_top: 0..2, pad_right: 0..2}]
    epilogue: *epilogues
    tensor_padding: *paddings
