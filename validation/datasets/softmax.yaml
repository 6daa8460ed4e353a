quick:
  tier: quick
  fixed: {op: softmax}
  cases:
    - {shape: [3, 21], target: cpu}
    - {shape: [2, 1001], target: nvidia, dtype: f16}
    - {shape: [2, 5, 3], axis: 1, target: midgard}
    - {shape: [3, 21], log: true}

options:
  rounds: 2
  fixed: {op: softmax}
  pairs:
    line:
      - {shape: [1]}
      - {shape: [2..9, 2..9]}
      - {shape: [2, 3, 31..34]}
      - {shape: [1..3, 510..514]}
      - {shape: [2, 3000..5000]}
      - {shape: [2..40, 3, 5], axis: 0}
      - {shape: [2, 2..9, 3, 2..9], axis: 1}
      - {shape: [2, 3, 2..40, 4], axis: -2}
    target: [cpu, nvidia, midgard]
    dtype: [f16, f32, f64]
    log: [false, true]
    values: [{}, {data: {src: [-300, -200]}}, {data: {src: [-1000, 1000]}}]
    tensor_padding: [random, aligned, none]
