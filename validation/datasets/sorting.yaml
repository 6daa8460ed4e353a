quick:
  tier: quick
  cases:
    - {op: top_k, target: nvidia, shape: [2, 150], k: 7, data: {src: some_nan}, device: {local_memory_bytes: 256}}
    - {op: sort, target: cpu, shape: [11, 3], axis: 0, dtype: s64, data: {keys: [-3, 3]}}

options:
  pairs:
    call:
      - {op: top_k, k: 1..9}
      - {op: top_k, k: 100000, largest: false}
      - {op: sort}
      - {op: sort, descending: true}
    target: [cpu, nvidia, bifrost]
    keys:
      - {dtype: f16}
      - {dtype: f32, data: {src: some_nan, keys: some_nan}}
      - {dtype: f64, data: {src: some_nan, keys: some_nan}}
      - {dtype: s32, data: {src: [-3, 3], keys: [-3, 3]}}
      - {dtype: s64}
      - {dtype: u8}
    lines: [{shape: [1]}, {shape: [3, 2..70]}, {shape: [2, 1024, 3], axis: 1}, {shape: [2, 9000..20000]}]
    tensor_padding: [random, none]
