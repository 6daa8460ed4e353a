# A product has planes x m rows.

quick:
  tier: quick
  fixed: {op: gemm, m: 2..13, n: 1..40, k: 1..35, planes: 2..3}
  pairs:
    variant: &variants [native, interleaved, native_bifrost, interleaved_bifrost, tiled]
    form:
      - {input_3d: true, output_3d: true, batch_a: [2], c: row, act: relu6}
      - {input_3d: true, batch_a: [2], batch_b: [2], transpose_b: true, c: full, alpha: -0.5, beta: 2}
      - {output_3d: true, transpose_a: true, constant_b: true, c: column}
      - {c: full, beta: 0, data: {c: .nan}, tensor_padding: aligned}
    setup:
      - {target: cpu}
      - {target: midgard, dtype: f16}
      - {target: generic}

quick_tiles:
  tier: quick
  fixed: {op: gemm, m: 2*tile+1, n: tile+1, k: 2*tile+1, tensor_padding: none}
  cases:
    - {target: cpu, dtype: f64}
    - {target: nvidia, dtype: f16}
    - {target: bifrost, dtype: f16, accumulate: f16}
    - {target: valhall, m: 1, n: 2*tile+1}
    - {target: valhall, dtype: f16, k: 24}
    - {target: valhall, dtype: f16, accumulate: f16, k: 56}

options:
  rounds: 5
  fixed: {op: gemm}
  pairs: &options
    variant: *variants
    target: &targets [cpu, generic, nvidia, amd, intel, adreno, midgard, bifrost, valhall]
    dtype: [f16, f32, f64]
    m: [1, 2..5, 6..17, 18..50]
    n: [1, 2..7, 8..33, 34..140]
    k: [1, 2..7, 8..33, 34..300]
    form:
      - {}
      - {transpose_a: true}
      - {planes: 2..4, input_3d: true}
      - {planes: 2..4, output_3d: true}
      - {planes: 2..4, output_3d: true, transpose_a: true}
      - {planes: 2..4, input_3d: true, output_3d: true}
    batches:
      - {}
      - {batch_a: [2..3]}
      - {batch_a: [3], batch_b: [3]}
      - {batch_b: [2]}
      - {batch_a: [2, 1], batch_b: [1, 3]}
    transpose_b: [false, true]
    constant_b: [false, true]
    addend:
      - {}
      - {c: scalar}
      - {c: row, beta: -1.5}
      - {c: column, beta: 0.25}
      - {c: full}
      - {c: full, beta: 0, data: {c: .nan}}
    alpha: [1, -0.75]
    act: [null, relu, relu6, gelu]
    tensor_padding: [random, aligned, none]

half_sums:
  fixed: {op: gemm, accumulate: f16}
  pairs:
    <<: *options
    target: [cpu, nvidia, midgard, bifrost]
    dtype: [f16]

# Rows that start on a vector's boundary are loaded whole, whatever is left of k after the last pass.
aligned_rows:
  fixed: {op: gemm, target: valhall, m: 2..13, n: 1..70}
  pairs:
    variant: [native, interleaved, native_bifrost, interleaved_bifrost]
    types: [{dtype: f32}, {dtype: f16}, {dtype: f16, accumulate: f16}]
    k: [8, 36, 48, 56, 61]
    constant_b: [false, true]
    form: [{}, {planes: 3, input_3d: true, output_3d: true}, {batch_a: [2]}]
    tensor_padding: [aligned, none]

tiles:
  fixed: {op: gemm}
  cases:
    - {target: cpu, variant: native}
    - {target: midgard, variant: native}
    - {target: midgard, variant: interleaved}
    - {target: bifrost, variant: native_bifrost}
    - {target: valhall, variant: interleaved_bifrost}
    - {target: generic, variant: tiled}
  pairs: &tiles
    m: &edges [tile-1, tile, tile+1, 2*tile, 3*tile-1]
    n: *edges
    k: *edges
    dtype: [f16, f32]
    tensor_padding: [random, aligned, none]

# A device with many compute units would choose these tiles only for far larger products.
large_tiles:
  fixed: {op: gemm, variant: tiled, device: {compute_units: 1}, batch_a: [2], batch_b: [2]}
  cases:
    - {target: nvidia, probe: 64}
    - {target: nvidia, probe: 192}
  pairs:
    m: [tile-1, tile, 2*tile+1]
    n: [tile-1, tile, 2*tile+1]
    k: [tile-1, 2*tile, 9*tile+1]
    dtype: [f16, f32, f64]
    tensor_padding: [random, aligned, none]

vector_widths:
  fixed: {op: gemm, target: cpu}
  pairs:
    width: [{device: {vector_width: 4}}, {device: {vector_width: 8}}, {device: {vector_width: 16}}]
    dtype: [f16, f32, f64]
    m: [1..2, 3..30, 200..300]
    n: [1..63, 64..200]
    k: [1..40, 300..600]
    tensor_padding: [random, aligned, none]

long:
  fixed: {op: gemm, constant_b: true}
  pairs:
    target: [cpu, nvidia, intel, midgard, bifrost]
    size:
      - {m: 1, n: 1001, k: 1024}
      - {m: 49, n: 264, k: 1030}
      - {m: 300, n: 200, k: 64, data: {a: [0, 1], b: [0, 1]}}
      - {m: 5, n: 9, k: 9000}
      - {m: 20, n: 20, k: 20, data: {a: some_nan}, act: relu6}

quick_fully_connected:
  tier: quick
  fixed: {op: fully_connected, outputs: 5..30, bias: true}
  cases:
    - {shape: [2, 3, 2, 5], target: cpu, act: relu}
    - {shape: [1, 70], target: bifrost, dtype: f16}
    - {shape: [2, 3, 9], flatten: false, target: nvidia}

quick_residual:
  tier: quick
  fixed: {op: fully_connected, shape: [2, 5, 12], flatten: false, outputs: 5..30, bias: true, residual: true}
  cases: [{target: cpu, act: relu}, {target: nvidia, dtype: f16}]

fully_connected:
  rounds: 2
  fixed: {op: fully_connected}
  pairs:
    target: *targets
    input:
      - {shape: [1..40]}
      - {shape: [1, 1..300]}
      - {shape: [2..20, 1..70]}
      - {shape: [1..3, 2..4, 2..4, 1..17]}
      - {shape: [2, 2..5, 3..20], flatten: false}
    outputs: [1, 2..17, 18..130]
    dtype: [f16, f32, f64]
    layout: [nhwc, nchw]
    bias: [false, true]
    act: [null, relu, tanh]
    tensor_padding: [random, aligned, none]

tensor_cores:
  rounds: 3
  fixed: {op: gemm, needs: [tensor_cores]}
  pairs:
    <<: *options
    variant: [tensor_core]
    dtype: [f16]
    target: [generic, nvidia]
    units: [{device: {compute_units: 1}}, {device: {compute_units: 132}}]
    m: [1..15, 64, 65..300]
    n: [1..31, 64, 72, 256, 65..300]
    k: [1..15, 32, 64, 200, 65..700]

# With few compute units, a work-group takes many tiles, and its copies run on from one to the next.
many_tiles:
  fixed: {op: gemm, needs: [tensor_cores], variant: tensor_core, target: nvidia, dtype: f16}
  pairs:
    units: [{device: {compute_units: 1}}, {device: {compute_units: 2}}]
    m: [384, 768, 500..900]
    n: [128, 384, 512, 500..520]
    k: [8, 64, 130, 192, 700..900]
    form: [{}, {c: row, act: gelu}, {c: full}, {c: column, batch_a: [2], batch_b: [2]}]
    constant_b: [false, true]
    tensor_padding: [random, aligned, none]

tf32:
  rounds: 2
  fixed: {op: gemm, needs: [tensor_cores]}
  pairs:
    <<: *options
    variant: [tensor_core]
    dtype: [f32]
    target: [nvidia]
    units: [{device: {tf32: true, compute_units: 1}}, {device: {tf32: true, compute_units: 132}}]
    m: [1..15, 64, 65..300]
    n: [1..31, 64, 72, 256, 65..300]
    k: [1..15, 32, 64, 200, 65..700]
