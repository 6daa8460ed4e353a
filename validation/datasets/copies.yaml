quick:
  tier: quick
  cases:
    - {op: reshape, shape: [2, 3, 10], to: [4, -1, 5], target: generic}
    - {op: pad, shape: [2, 3, 5], padding: [[0, 1], [2, 0], [1, 3]], value: -1.5, target: cpu}
    - {op: cast, shape: [3, 21], to: f16, target: generic}
    - {op: cast, shape: [3, 21], dtype: qasymm8, to: qasymm8_signed, target: cpu}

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
