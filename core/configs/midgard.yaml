# Mali T6xx to T8xx: vector units, and no true local memory. These choices follow the hardware's
# published traits and have not been timed on it.
based_on: generic

launch:
  - work_group: 64

convolution:
  - {when: {direction: forward}, method: GEMM}

gemm:
  - variant: NATIVE
  - {when: {loader: matrix, constant_b: true, m: {min: 2}}, variant: INTERLEAVED}

gemm_registers:
  - pad_rows: true
  - {when: {variant: INTERLEAVED}, k_unroll: 2}

gemm_blocks:
  - rows: 4

gemv:
  - {team: 1, vector: 4, batch: 2}
  - {when: {weights: blocks}, batch: 1}

attention_query:
  - {team: 1, vector: 4, vectors: 4}

gather:
  - paired_taps: 0 # the taps of two axes take twice the registers

squeeze_excite:
  - fuse: false

fusion:
  - fuse: false

depthwise:
  - {halo: true, pad_rows: true, height: 1, width: 4}

softmax:
  - team: 1
  - {when: {last_axis: true}, vector: 4}

normalization:
  - {team: 1, vector: 4}

# A head's queries and accumulators are more than one work-item's registers, so a team shares them.
attention_tiled:
  - {teams: 4, team: 16, item_keys: 2}

reduction:
  - {team: 1, items: 1}

rnn:
  - {team: 64, rows: 1, vector: 4, unroll: 1}

scan:
  - team: 1
