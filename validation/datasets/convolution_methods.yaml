# The methods beyond the plain products. `channels` and `outputs` are those of one group.

quick:
  tier: quick
  fixed: {op: convolution, height: 5..7, width: 5..7, channels: 2..5, outputs: 2..9, bias: true}
  cases:
    - {method: winograd, target: cpu, kernel: 3, same: true, batch: 2, height: 8, width: 9, channels: 9, residual: true, act: relu}
    - {method: winograd, target: nvidia, kernel: [5, 3], pad_top: 2, groups: 2, dtype: f16, layout: nchw, beta: 0.5}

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
