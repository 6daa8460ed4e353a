# `channels` and `outputs` are those of one group of the forward convolution.

quick:
  tier: quick
  fixed: {batch: 2, height: 4..6, width: 5..7, channels: 2..5, outputs: 2..9}
  cases:
    - {op: data_gradient, target: cpu, method: implicit_gemm, kernel: [1, 3], stride: 2, pad_left: 1, beta: 0.5}
    - {op: data_gradient, target: nvidia, method: gemm, depth: 3, kernel: 2, stride: [1, 2, 1], groups: 2, layout: ncdhw}
    - {op: data_gradient, target: nvidia, depthwise: true, channels: 1, outputs: 1, groups: 6, kernel: 3, pad_top: 3, stride: 2}
    - {op: weight_gradient, target: nvidia, kernel: 3, stride: [2, 1], same: true, outputs: 8, bias: true, batch: 12}
    - {op: weight_gradient, target: cpu, method: gemm, kernel: 2, groups: 2, dtype: f16, alpha: -2, beta: 1}
    - {op: weight_gradient, target: generic, depthwise: true, channels: 1, outputs: 1, groups: 6, kernel: 3, same: true}

data:
  fixed: {op: data_gradient, batch: 1..3, height: 1..12, width: 1..14}
  pairs: &options
    method: [gemm, implicit_gemm, indirect, direct]
    target: [cpu, nvidia, midgard]
    layout: [nhwc, nchw]
    dtype: [f16, f32, f64]
    kernel: [1, 3, [1..4, 1..5]]
    stride: [1, 2, [1..3, 1..2]]
    dilation: [1, [1..3, 1..3]]
    grouping:
      - {channels: 1..9, outputs: 1..19}
      - {channels: 16, outputs: 32, groups: 2}
      - {channels: 1..5, outputs: 2..7, groups: 2..3}
      - {channels: 1, outputs: 1..2, groups: 2..37, depthwise: true}
    pads: [{}, {same: true}, {pad_top: 0..4, pad_left: 0..4, pad_bottom: 0..4, pad_right: 0..4, ceil_mode: true}]
    factors: [{}, {alpha: -2, beta: 0.5}]
    tensor_padding: [random, aligned, none]

data_by_transforms:
  fixed: {op: data_gradient, batch: 1..3, height: 1..20, width: 1..20}
  pairs:
    <<: *options
    method: [winograd, fft, fft_tiled]
    kernel: [3, 5, [1, 3]]
    stride: [1]
    dilation: [1]

weights:
  rounds: 2
  fixed: {op: weight_gradient, batch: 1..4, height: 1..16, width: 1..20}
  pairs:
    <<: *options
    method: [gemm, implicit_gemm]
    bias: [false, true]

depthwise_weights:
  fixed: {op: weight_gradient, method: direct, channels: 1, outputs: 1, batch: 1..4, height: 1..16, width: 1..20}
  pairs:
    <<: *options
    method: [direct]
    grouping: [{groups: 1..37}, {groups: 32, depthwise: true}]

volumes:
  fixed: {batch: 1..2, depth: 1..6, height: 1..6, width: 1..9}
  pairs:
    <<: *options
    method:
      - {op: data_gradient, method: gemm}
      - {op: data_gradient, method: implicit_gemm}
      - {op: data_gradient, method: indirect}
      - {op: data_gradient, method: direct}
      - {op: weight_gradient, method: gemm, bias: true}
      - {op: weight_gradient, method: implicit_gemm}
    kernel: [1, 3, [1..3, 1..3, 1..3]]
    stride: [1, [2, 1, 1..2], [1, 1..3, 1]]
    dilation: [1, [1..2, 1..2, 1..2]]
    grouping: [{channels: 1..9, outputs: 16}, {channels: 1..5, outputs: 2..7, groups: 2..3}]
    pads: [{}, {same: true}, {pad_front: 0..3, pad_back: 0..3, pad_top: 0..2, pad_right: 0..2}]

special:
  fixed: {batch: 2, height: 9, width: 9, channels: 8, outputs: 16, kernel: 3, same: true}
  cases:
    - {op: weight_gradient, method: direct, depth: 4, channels: 1, outputs: 1, groups: 5, stride: 2}
    - {op: weight_gradient, batch: 8, height: 40, width: 40, bias: true}
    - {op: weight_gradient, batch: 0, bias: true, beta: 0.5}
    - {op: weight_gradient, dtype: f16, accumulate: f16}
    - {op: data_gradient, dtype: f16, accumulate: f16, stride: 2}
    - {op: data_gradient, channels: 32, outputs: 32, batch: 16}
  pairs:
    target: [cpu, nvidia]
