quick_products:
  tier: quick
  fixed: {op: gemm_lowp, dtype: qasymm8, m: 5..11, n: 9..19, k: 17..40, bias: true}
  cases:
    - {target: cpu, result: s32, zeros: [255, 0, 0]}
    - {target: cpu, dtype: qasymm8_signed, weights: qsymm8_per_channel, k: 32, tensor_padding: aligned}
    - {target: bifrost, planes: 2, input_3d: true, output_3d: true, gain: 4}
    - {target: nvidia, m: 17..20, result: s32, dtype: qasymm8_signed}

quick_layers:
  tier: quick
  fixed: {op: quantized, dtype: qasymm8}
  cases:
    - {layer: convolution, target: cpu, <<: &window {height: 4, width: 5, channels: 3, kernel: 3, same: true}, outputs: 5, act: relu6, bias: true}
    - {layer: convolution, target: midgard, <<: *window, outputs: 3, result: s32}
    # Padded runs. With no tensor padding, the first and last of them touch the ends of the buffer.
    - {layer: convolution, target: cpu, <<: &ragged {height: 3, width: 4, kernel: 3, same: true, outputs: 3, result: s32, tensor_padding: none}, channels: 7, kernel: 1}
    - {layer: convolution, target: cpu, <<: *ragged, channels: 29, dtype: qasymm8_signed}
    - {layer: convolution, target: bifrost, <<: *ragged, channels: 10, groups: 2, outputs: 4}
    - {layer: depthwise, target: cpu, <<: *window, weights: qsymm8_per_channel, bias: true}
    - {layer: depthwise, target: bifrost, <<: *window, dtype: qasymm8_signed, result: s32}
    - {layer: pooling, <<: *window, kind: avg}
    - {layer: addition, a: [3, 19], b: [19], gain: 2}
    - {layer: activation, shape: [5, 21], act: hard_swish, result: qasymm8_signed, target: generic}
    - {layer: softmax, shape: [3, 37], zeros: [110, 0, 0]}

quick_blocks:
  tier: quick
  fixed: {op: quantized_block, target: cpu, kernel: 3, same: true, bias: true}
  cases:
    - {dtype: qasymm8, height: 7, width: 9, channels: 16, outputs: 21, stride: 2, act: relu6}
    - {dtype: qasymm8, height: 5, width: 6, channels: 5, expanded: 16, outputs: 9, stride: 2}
    - {dtype: qasymm8_signed, weights: qsymm8_per_channel, height: 9, width: 7, channels: 12, expanded: 32, outputs: 12, residual: true}

# The forms for a Mali multiply signed bytes alone, so they shift the left side and its zero point.
signed_dot:
  fixed: {op: quantized, layer: convolution, target: valhall, needs: [integer_dot], height: 5, width: 6, same: true, bias: true}
  pairs:
    dtype: [qasymm8, qasymm8_signed]
    weights: [qasymm8, qsymm8_per_channel]
    filter: [{kernel: 1, channels: 40}, {kernel: 3, channels: 3}, {kernel: 7, channels: 3}, {kernel: 3, channels: 20}]
    outputs: [5, 70]
    tensor_padding: [random, none]

products:
  fixed: {op: gemm_lowp}
  pairs:
    target: &targets [cpu, generic, nvidia, midgard, bifrost, valhall]
    dtype: &types [qasymm8, qasymm8_signed]
    weights: &weights [qasymm8, qasymm8_signed, qsymm8_per_channel]
    stage: &stages
      - {result: s32}
      - {result: qasymm8, act: relu6}
      - {result: qasymm8_signed, gain: 8}
      - {act: hard_swish}
    zeros: &zeros [[110, 140, 120], [0, 255, 0], [255, 0, 255], [255, 255, 128], [0, 128, 100]]
    m: [1, 2..15, 16..70]
    n: [1..7, 8..40, 64..100]
    k: [1..15, 24, 128, 130..300]
    form:
      - {}
      - {transpose_a: true, transpose_b: true}
      - {planes: 3, input_3d: true, output_3d: true, constant_b: true}
      - {batch_a: [2, 3], batch_b: [3]}
    bias: [false, true]
    tensor_padding: &paddings [random, aligned, none]

tiles:
  fixed: {op: gemm_lowp, dtype: qasymm8, result: s32}
  pairs:
    route:
      - {target: cpu}
      - {target: cpu, device: {vector_width: 4}}
      - {target: bifrost}
      - {target: valhall, needs: [integer_dot]}
      - {target: nvidia, variant: native}
      - {target: nvidia, variant: tensor_core, needs: [tensor_cores]}
    m: &edges [tile-1, tile, 2*tile+1]
    n: *edges
    k: *edges
    tensor_padding: [aligned, none]

# Every product is 255 * 255, of either sign: one pair overflows 16 bits, and the sum fills 31.
largest_sums:
  fixed: {op: gemm_lowp, dtype: qasymm8, result: s32, m: 17, n: 9, k: 33000, tensor_padding: none}
  pairs:
    target: *targets
    signs:
      - {zeros: [0, 0, 0], data: {a: 255, b: 255}}
      - {zeros: [0, 255, 0], data: {a: 255, b: 0}}

convolution:
  fixed: {op: quantized, layer: convolution, height: 3..12, width: 3..12}
  pairs:
    <<: &filters
      target: *targets
      dtype: *types
      weights: *weights
      stage: *stages
      zeros: *zeros
      window:
        - {kernel: 1}
        - {kernel: 3, same: true, batch: 2}
        - {kernel: 3, stride: 2, pad_bottom: 1, pad_right: 1}
        - {kernel: [2, 5], dilation: 2, pad_top: 2, pad_left: 3}
      channels: [3, 12, 16, 17..40]
      bias: [false, true]
      tensor_padding: *paddings
    route: [{}, {method: gemm}, {method: implicit_gemm}, {layout: nchw}]
    outputs: [1..7, 16..40]
    groups: [1, 2..3]

# Channels that fill no whole loads, with every remainder and each width of load.
padded_runs:
  rounds: 2
  fixed: {op: quantized, layer: convolution, result: s32, height: 5..9, width: 5..9}
  pairs:
    route:
      - {target: cpu}
      - {target: cpu, device: {vector_width: 4}}
      - {target: generic}
      - {target: bifrost}
      - {target: valhall, needs: [integer_dot]}
      - {target: nvidia}
    channels: [5, 6, 7, 13..15, 17..19, 20, 21..23, 58, 116]
    window:
      - {kernel: 1}
      - {kernel: 1, stride: 2}
      - {kernel: 3, same: true, batch: 2}
      - {kernel: [2, 3], dilation: 2, pad_top: 2, pad_right: 1}
    dtype: *types
    weights: *weights
    zeros: *zeros
    outputs: [1..7, 58]
    groups: [1, 2..3]
    bias: [false, true]
    tensor_padding: *paddings

# Rows too long for a CPU to stage at once, so that a step ends inside a padded run.
deep_padded_runs:
  fixed: {op: quantized, layer: convolution, target: cpu, dtype: qasymm8, result: s32, height: 4, width: 5, outputs: 9}
  cases: [{channels: 583, kernel: 3, same: true}, {channels: 5123, kernel: 1}]

# Patches of few channels, up to the longest that a CPU loads without guards and past it.
first_layers:
  fixed: {op: quantized, layer: convolution, target: cpu, result: s32, height: 9..14, width: 9..14, outputs: 5..20}
  pairs:
    dtype: *types
    window:
      - {channels: 1, kernel: 5}
      - {channels: 3, kernel: 3, dilation: 2, same: true}
      - {channels: 3, kernel: 7, stride: 2, same: true}
      - {channels: 3, kernel: 9, stride: 2, same: true}
      - {channels: 3, kernel: 9, same: true, method: implicit_gemm}
      - {channels: 5, kernel: [4, 8], pad_left: 3, pad_bottom: 1}
      - {channels: 7, kernel: 5, same: true}
    tensor_padding: [random, none]

depthwise:
  fixed: {op: quantized, layer: depthwise, height: 3..12, width: 3..20}
  pairs:
    <<: *filters
    route: [{}, {multiplier: 2}, {method: gemm}, {layout: nchw}]

# The largest filter that floats sum exactly, and the first that needs the product's integers.
depthwise_largest_sums:
  fixed: {op: quantized, layer: depthwise, dtype: qasymm8, result: s32, height: 1, width: 260, channels: 3, zeros: [0, 0, 0], data: {src: 255, weights: 255}}
  cases: [{kernel: [1, 258]}, {kernel: [1, 259]}]

# The bands and their steps follow the compute units and the local memory.
blocks:
  rounds: 2
  fixed: {op: quantized_block, target: cpu}
  pairs:
    units:
      - {device: {compute_units: 1, vector_width: 4}}
      - {device: {compute_units: 1, vector_width: 8, local_memory_bytes: 32768}}
      - {device: {compute_units: 3, vector_width: 8}}
      - {device: {compute_units: 5, vector_width: 16}}
    dtype: *types
    inner: *types
    weights: *weights
    zeros: *zeros
    form:
      - {channels: 16}
      - {channels: 48}
      - {channels: 1..7, expanded: 48}
      - {channels: 8..40, expanded: 32}
    batch: [1, 2..3]
    height: [1..3, 7, 8..20]
    width: [1..3, 7, 8..16]
    outputs: [1..7, 24, 25..70]
    kernel: [3, 5, [1..4, 1..4]]
    stride: [1, 2, [1..3, 1..3]]
    pad_top: &pads [0, 1, 2]
    pad_left: *pads
    pad_bottom: *pads
    pad_right: *pads
    stage: [{}, {act: relu}, {act: {function: clamp, lower: -1, upper: 1.5}}, {gain: 8}]
    bias: [false, true]
    residual: [false, true]
    tensor_padding: *paddings

fully_connected:
  fixed: {op: quantized, layer: fully_connected, outputs: 5..40, bias: true, dtype: qasymm8_signed}
  pairs:
    shape: [[1, 1280], [20, 3, 3, 8]]
    weights: [qasymm8_signed, qsymm8_per_channel]
    target: [cpu, nvidia, bifrost]

other_layers:
  fixed: {op: quantized}
  pairs:
    what:
      - {layer: pooling, kind: max, height: 7, width: 9, channels: 5..20, kernel: 3, stride: 2, same: true}
      - {layer: pooling, kind: avg, height: 7, width: 9, channels: 5..20, kernel: 3, same: true, layout: nchw}
      - {layer: pooling, kind: avg, height: 33, width: 33, channels: 5..20, gain: 4}
      - {layer: reduction, operation: mean, shape: [2, 7, 7, 19], axes: [1, 2], gain: 4}
      - {layer: reduction, operation: arg_max, shape: [5, 9, 21], axes: -1}
      - {layer: addition, a: [2, 5, 37], b: [2, 5, 37], act: relu, gain: 3}
      - {layer: elementwise, operation: mul, shapes: [[2, 5, 5, 19], [2, 1, 1, 19]]}
      - {layer: concatenate, shapes: [[2, 5, 7], [2, 5, 20]], axis: -1}
      - {layer: resize, shape: [1, 4, 5, 21], size: [9, 13], gain: 2}
      - {layer: resize, shape: [1, 4, 5, 21], size: [9, 13], interpolation: nearest, result: same}
      - {layer: pad, shape: [2, 5, 7], padding: [[0, 0], [1, 2], [3, 0]], result: same}
      - {layer: softmax, shape: [3, 1001], gain: 16}
      - {layer: activation, shape: [3, 9, 50], act: sigmoid, gain: 8}
      - {layer: activation, shape: [3, 9, 50], act: relu6, in_place: true}
    setting:
      - {target: cpu, dtype: qasymm8}
      - {target: nvidia, dtype: qasymm8_signed, zeros: [0, 255, 0]}
      - {target: bifrost, dtype: qasymm8, zeros: [255, 0, 255]}

refused:
  fixed: {op: gemm_lowp, dtype: qasymm8, m: 3, n: 4, k: 5}
  cases:
    - {variant: tiled, refused: an 8-bit product needs NATIVE or TENSOR_CORE}
    - {result: s32, act: relu, refused: act_info needs a quantised dst}

refused_blocks:
  fixed: {op: quantized_block, dtype: qasymm8, target: cpu, height: 17, width: 17, channels: 16, outputs: 8}
  cases:
    - {act: sigmoid, refused: an 8-bit block only clamps}
    - {channels: 6, refused: whole vectors of channels}
    - {kernel: 17, refused: a small filter}
    - {target: bifrost, refused: a target that fuses them}
