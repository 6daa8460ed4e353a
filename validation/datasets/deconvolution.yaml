quick:
  tier: quick
  fixed: {op: deconvolution, height: 3, width: 4}
  cases:
    - {channels: 5, outputs: 9, kernel: 2, stride: 2, bias: true, act: relu, target: generic}
    - {channels: 3, outputs: 2, groups: 2, kernel: 3, stride: [2, 1], pad_top: 1, layout: nchw, target: cpu}

options:
  fixed: {op: deconvolution, batch: 1..2, height: 3..6, width: 3..7}
  pairs:
    filter:
      - {kernel: 1}
      - {kernel: 2, stride: 2}
      - {kernel: 4, stride: 2, pad_top: 1, pad_left: 1, pad_bottom: 1, pad_right: 1}
      - {kernel: 3, stride: 2, pad_top: 1, pad_left: 1, pad_bottom: 1, pad_right: 1, output_padding: [1, 1]}
      - {kernel: [1, 2], stride: [4, 3], output_padding: [0, 2]}
      - {kernel: [3, 2], dilation: [2, 3], pad_left: 2, pad_bottom: 3}
    depth:
      - {channels: 1..9, outputs: 1..9}
      - {channels: 16, outputs: 72}
      - {channels: 1, outputs: 1, groups: 5}
      - {channels: 4, outputs: 8, groups: 3}
    layout: [nhwc, nchw]
    dtype: [f16, f32, f64]
    target: [cpu, generic, bifrost]
    epilogue: [{}, {bias: true, act: relu6}]
    tensor_padding: [random, aligned, none]

refused:
  fixed: {op: deconvolution, channels: 1, outputs: 1, height: 1, width: 1, kernel: 2}
  cases:
    - {pad_top: 1, pad_bottom: 1, refused: are cut off}
    - {ceil_mode: true, refused: use output_padding}
