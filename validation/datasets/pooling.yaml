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

quick_gradients:
  tier: quick
  fixed: {batch: 2, height: 4..6, width: 5..7, channels: 3..9, kernel: 3, stride: 2, pad_left: 1}
  cases:
    - {op: pooling, target: cpu, kind: max, indices: true, depth: 4, pad_back: 2, layout: ncdhw}
    - {op: pooling_gradient, target: nvidia, kind: max, stride: 1, data: {src: tied}}
    - {op: pooling_gradient, target: cpu, kind: avg, exclude_padding: true, ceil_mode: true}

gradients_and_volumes:
  fixed: {batch: 1..2, height: 3..12, width: 3..12}
  pairs:
    mode:
      - {op: pooling, kind: max, indices: true, data: {src: tied}}
      - {op: pooling, kind: max, indices: true, data: {src: some_nan}}
      - {op: pooling, kind: avg}
      - {op: pooling_gradient, kind: max, data: {src: tied}}
      - {op: pooling_gradient, kind: avg}
      - {op: pooling_gradient, kind: avg, exclude_padding: true}
    window:
      - {}
      - {depth: 2..5}
      - {kernel: 3, stride: [1..2, 1..4], dilation: [1..2, 1..2], pad_top: 0..2, pad_right: 0..2}
      - {depth: 3..7, kernel: [2..3, 3, 2], stride: [1..3, 2, 1], pad_front: 0..1, pad_back: 0..1, pad_left: 1}
    target: [cpu, nvidia]
    layout: [nhwc, nchw]
    dtype: [f16, f32, f64]
    channels: [1..7, 16..40]
    ceil_mode: [false, true]
    tensor_padding: [random, aligned, none]
