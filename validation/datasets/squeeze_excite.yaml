# The parts of an image follow the number of compute units, so the cases vary that.

quick:
  tier: quick
  fixed: {op: squeeze_excite, target: nvidia, hidden_bias: true, gate_bias: true}
  cases:
    - {shape: [2, 5, 7, 104], units: 5, dtype: f16, filters: true, hidden_act: swish, gate_act: sigmoid}
    - {shape: [1, 13, 11, 12], units: 37, hidden_act: relu, residual: true, act: relu}

blocks:
  fixed: {op: squeeze_excite, target: nvidia}
  pairs:
    limit:
      - device: {compute_units: 1}
      - device: {compute_units: 132}
      - device: {compute_units: 8, max_work_group_size: 24}
      - device: {compute_units: 8, max_work_group_size: 1}
    dtype: [f16, f32]
    shape: [[1, 1, 1, 8], [2..3, 1..9, 1..9, 40], [1, 30..50, 30..50, 32], [2, 12..20, 12..20, 120], [3, 7, 7, 328]]
    units: [1..7, 32, 33..64, 260..300]
    filters: [false, true]
    hidden_bias: [false, true]
    gate_bias: [false, true]
    hidden_act: [null, relu, swish]
    gate_act: [null, sigmoid, hard_sigmoid]
    act: [null, relu]
    residual: [false, true]
    tensor_padding: [random, aligned, none]

refusals:
  fixed: {op: squeeze_excite, target: nvidia, units: 4}
  cases:
    - {shape: [1, 3, 3, 6], refused: whole vectors of channels}
    - {shape: [1, 3, 3, 8], device: {local_memory_bytes: 1024}, refused: local memory}
