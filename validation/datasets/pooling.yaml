quick:
  tier: quick
  fixed: {op: pooling, batch: 2, height: 5..9, width: 5..9, channels: 3..19}
  pairs:
    route: [{target: cpu}, {target: generic, layout: nchw, dtype: f16}]
    window:
      - {kind: max, kernel: 3, stride: 2, pad_left: 1, pad_bottom: 2, data: {src: [-9, -1]}}
      - {kind: avg, kernel: [2, 3], stride: 2, pad_top: 1, ceil_mode: true, exclude_padding: true}
      - {kind: avg}

options:
  rounds: 5
  fixed: {op: pooling}
  pairs:
    target: &targets [cpu, generic, nvidia, bifrost]
    layout: [nhwc, nchw]
    dtype: [f16, f32, f64]
    mode:
      - {kind: max}
      - {kind: max, data: {src: [-9, -1]}}
      - {kind: max, data: {src: some_nan}}
      - {kind: avg}
      - {kind: avg, exclude_padding: true}
    batch: [1, 2..3]
    height: [3..5, 6..20]
    width: [3..5, 6..20]
    channels: [1, 2..7, 16, 17..40]
    kernel: [3, 4, [3..7, 3..7]]
    stride: [1, 2, [1..4, 1..4]]
    dilation: [1, [1..2, 1..2]]
    pad_top: &pads [0, 1, 2]
    pad_left: *pads
    pad_bottom: *pads
    pad_right: *pads
    ceil_mode: [false, true]
    tensor_padding: [random, aligned, none]

sizes:
  fixed: {op: pooling}
  pairs:
    target: *targets
    layout: [nhwc, nchw]
    dtype: [f16, f32, f64]
    kind: [max, avg]
    window:
      - {height: 1, width: 1, channels: 5}
      - {height: 7, width: 7, channels: 257..600, batch: 2}
      - {height: 20..60, width: 20..60, channels: 3}
      - {height: 2..9, width: 2..9, channels: 8, kernel: 1, stride: 2}
      - {height: 5, width: 259..300, channels: 3, kernel: 2, stride: 2, ceil_mode: true}
    tensor_padding: [random, aligned, none]
