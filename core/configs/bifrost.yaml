# Mali G31 to G76: scalar units, for which packing pays only on large products.
based_on: midgard

gemm:
  - variant: NATIVE_BIFROST
  - when: {loader: matrix, constant_b: true, m: {min: 5}, k: {min: 257}, n: {min: 257}}
    variant: INTERLEAVED_BIFROST
  - when: {loader: matrix, constant_b: true, m: {min: 5}, k: {min: 1025}, n: {min: 145}}
    variant: INTERLEAVED_BIFROST

depthwise:
  - {when: {stride: 1}, height: 2, width: 2}
