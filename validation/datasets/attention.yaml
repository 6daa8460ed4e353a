quick:
  tier: quick
  cases:
    - {op: attention, target: cpu, queries: 8, keys: 19, size: 5, value_size: 9, mask: inf, merged: qkv}
    - {op: attention, target: cpu, queries: 7, keys: 133, size: 4, key_heads: 1, group: 2, causal: true, query_offset: 126, dtype: f16}
    - {op: attention, target: generic, queries: 9, keys: 37, size: 6, key_heads: 1, group: 2, mask: bool, mask_axes: qk}
    - {op: attention, target: valhall, queries: 18, keys: 18, size: 8, key_heads: 1, causal: true, dtype: f16}
    - {op: strided_attention, target: generic, length: 5, size: 4, length_first: true, lowest: -1, highest: 1}
    # On a device without tensor cores, this is one more case of the tiled kernel.
    - {op: attention, target: nvidia, queries: 5, keys: 70, size: 16, key_heads: 1, mask: lowest, mask_axes: 11k, dtype: f16}

options:
  rounds: 2
  fixed: {op: attention}
  pairs:
    kernel:
      - {target: cpu}
      - {target: cpu, dtype: f16, device: {vector_width: 16}}
      - {target: cpu, device: {vector_width: 8}}
      - {target: cpu, device: {vector_width: 4}}
      - {target: cpu, dtype: f64}
      - {target: generic}
      - {target: valhall, dtype: f16}
    lengths:
      - {queries: 1, keys: 1}
      - {queries: 1, keys: 2*tile+3}
      - {queries: tile-1, keys: tile}
      - {queries: tile+1, keys: tile+1}
      - {queries: 2..40, keys: 2..40}
    head:
      - {size: 1..7, value_size: 1..7}
      - {size: 32}
      - {size: 64}
      - {size: 65..100, value_size: 9..40}
      - {size: 256}
    masks:
      - {}
      - {mask: bool, mask_axes: b1qk}
      - {mask: inf, mask_axes: bhqk}
      - {mask: lowest, mask_axes: b11k}
      - {mask: inf, mask_axes: q1}
    order: [{}, {causal: true}, {causal: true, query_offset: 3..90}, {causal: true, query_offset: -2}]
    heads: [{batch: 2}, {merged: qkv, batch: 2}, {merged: qv, group: 3}, {key_heads: 1, group: 4}]
    values: [{}, {scale: -0.3}, {data: {query: [-30, 30]}}]
    tensor_padding: [random, aligned, none]

tensor_cores:
  rounds: 2
  fixed: {op: attention, target: nvidia, dtype: f16, needs: [tensor_cores]}
  pairs:
    # Little local memory rules out warpgroups.
    kernel: [{}, {device: {local_memory_bytes: 40000}}]
    lengths:
      - {queries: 1, keys: 1}
      - {queries: 1, keys: 5*tile+3}
      - {queries: tile-1, keys: tile}
      - {queries: tile+1, keys: 2*tile+4}
      - {queries: 300..400, keys: 300..400}
      - {queries: 320, keys: 512}
    head: [{size: 8}, {size: 40}, {size: 64}, {size: 80, value_size: 136}, {size: 128}, {size: 256}]
    masks:
      - {}
      - {mask: bool, mask_axes: b1qk}
      - {mask: inf, mask_axes: bhqk}
      - {mask: lowest, mask_axes: b11k}
      - {mask: inf, mask_axes: q1}
    order: [{}, {causal: true}, {causal: true, query_offset: 3..200}, {causal: true, query_offset: -70}]
    heads: [{batch: 2}, {merged: qkv, batch: 2}, {merged: qv, group: 3}]
    values: [{}, {scale: -0.3}, {data: {query: [-30, 30]}}]
    tensor_padding: [random, aligned, none]

as_graphs_find_it:
  fixed: {op: strided_attention, length: 150..200, size: 16}
  pairs:
    kernel: [{target: cpu}, {target: generic}, {target: nvidia, dtype: f16}]
    columns: [{}, {interleaved: true}, {length_first: true}]
    band: [{}, {lowest: -5, highest: 0}, {lowest: 70}]
    masks: [{mask: bool}, {mask: bool, masked_score: -9}, {mask: inf, mask_axes: 2hqk, batch: 4}]
    soft_cap: [0, 1.5]
    empty_rows: [nan, zero, guarded]

edges:
  fixed: {op: attention, queries: 5, keys: 9, size: 8}
  cases:
    - {keys: 0, allocated: false}
    - {queries: 0}
    - {batch: 0}
    - {data: {query: some_nan}, queries: 40}
    - {scale: 0}
    - {device: {max_work_group_size: 1}}
    - {device: {local_memory_bytes: 1024}}
  pairs:
    kernel: [{target: cpu}, {target: generic}, {target: nvidia, dtype: f16}]

refusals:
  tier: quick
  fixed: {op: attention, queries: 3, keys: 4, size: 8}
  cases:
    - {size: 257, refused: 1 to 256 is supported}
    - {mask: bool, mask_axes: 2k, refused: must broadcast to}
    - {query_offset: 1, refused: needs causal=True}
