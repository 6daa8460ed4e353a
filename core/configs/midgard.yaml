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

fusion:
  - fuse: false

depthwise:
  - {halo: true, pad_rows: true, height: 1, width: 4}

softmax:
  - team: 1
  - {when: {last_axis: true}, vector: 4}

reduction:
  - {team: 1, items: 1}
