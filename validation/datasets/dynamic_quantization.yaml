quick:
  tier: quick
  fixed: {specialize: false, target: cpu}
  cases:
    - {op: dynamic_quantization, shape: [3, 21]}
    - {op: integer_product, channels: 4, outputs: 5, height: 3, width: 4, kernel: 2, same: true,
       weights_zero: 3, scales: each, act: relu}

ranges:
  fixed: {op: dynamic_quantization}
  pairs:
    shape: [[], [2, 0], [2, 3, 2..40, 1..9], [5000..6000]]
    values: [{}, {data: {src: 0}}, {data: {src: [3, 9]}}, {data: {src: [-9, -3]}}]
    target: [cpu, nvidia]

products:
  fixed: {op: integer_product, outputs: 1..70}
  pairs:
    layer:
      - {rows: [], channels: 1..40}
      - {rows: [2, 1..40], channels: 384}
      - {rows: [3..9], channels: 1500..2500}
      - {height: 3..9, width: 3..9, channels: 3, kernel: 3, stride: 2, same: true}
      - {height: 3..9, width: 3..9, channels: 16, kernel: 3, dilation: 2, same: true, groups: 2}
      - {height: 3..9, width: 3..9, channels: 8, batch: 2, groups: 3}
      - {height: 3..9, width: 3..9, channels: 58, kernel: 3, same: true}
      - {depth: 3, height: 3, width: 4, channels: 2, kernel: 2, pad_front: 1}
    src_type: [u8, s8]
    weights: [{}, {weights_zero: -7}, {weights_type: u8, weights_zero: 131}]
    result: [{}, {scales: one}, {scales: each, act: gelu}]
    target: [cpu, nvidia, bifrost]
