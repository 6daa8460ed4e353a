# A work-item is a task that loops over a block with explicit vectors; a work-group is one task.
based_on: generic

launch:
  - {work_group: 1, wide_indices: true, open_channels: true}

elementwise:
  - {vector: 8, chunk: 4096}
  - {when: {vector_width: 16, type: [F16, F32, QASYMM8, QASYMM8_SIGNED, U8, S8]}, vector: 16}

transfer:
  - host_pointers: true

persistent_kernel:
  # A function's kernels are enqueued one by one, and each would pay some 10 us more as a phase.
  - {when: {in_plan: true}, enabled: true}
  # PoCL hands half of a launch to its first thread at once; these workers take from each other.
  - {when: {flops: {min: 1000000000}}, enabled: true}

direct_calls:
  # One core does this much in about the time that it takes to wake the others and hear from them.
  - {when: {flops: {max: 8000000}, bytes: {max: 3000000}}, enabled: true}

peak:
  - {items_per_unit: 8, rounds: 131072}

packing:
  - {lines: 64, depth: 64}

im2col:
  - {vector: 8, pixels: 256, channels: 65536}

convolution:
  - {when: {direction: data, stride: 2, channels: {min: 9}}, method: IMPLICIT_GEMM}
  # With many cores and few channels, Winograd's further launches cost more than it saves.
  - when: {type: F32, taps: [9, 25], stride: 1, channels: {min: 64}, outputs: {min: 64}, pixels: {min: 36}, flops_per_unit: {min: 20000000}}
    method: WINOGRAD
  - when: {type: F32, taps: 9, stride: 1, channels: {min: 16}, outputs: {min: 16}, pixels: {min: 128}, flops_per_unit: {min: 5000000}}
    method: WINOGRAD
  - when: {type: F32, taps: [9, 25], stride: 1, channels: {min: 256}, outputs: {min: 256}, pixels: {min: 36}}
    method: WINOGRAD
  - when: {specialize: false, type: F32, taps: 9, stride: 1, channels: {min: 16}, outputs: {min: 16}, pixels: {min: 36}}
    method: WINOGRAD
  - when: {type: F32, taps: {min: 49}, stride: 1, channels: {min: 64}, outputs: {min: 64}, side: {min: 48}, pixels: {min: 16384}}
    method: FFT_TILED
  # Fewer than four bytes make no load. Past gemm_lowp's patch_bytes, im2col gathers them sooner.
  - {when: {type: &lowp [QASYMM8, QASYMM8_SIGNED, S32], channels: 3, taps: {min: 54}}, method: GEMM}
  - {when: {type: *lowp, channels: 2, taps: {min: 81}}, method: GEMM}
  - {when: {type: *lowp, channels: 1, taps: {min: 161}}, method: GEMM}

winograd_transform:
  - {vector: 8, vectors: 16, rows: 1}
  - {when: {vector_width: 4}, vector: 4}
  - {when: {vector_width: 16, columns: {min: 16}}, vector: 16}
  - {when: {stage: filters}, vectors: 2, rows: 16}

fft:
  - {vector: 8, vectors: 64}
  - {when: {vector_width: 16, columns: {min: 16}}, vector: 16}
  - {when: {columns: {max: 4}}, vector: 4}

direct:
  - {vector: 8, vectors: 128, width: 7, block_tiles: 16}
  - {when: {vector_width: 16, columns: {min: 16}}, vector: 16}

weight_gradient:
  - {outputs_per_unit: 2048, least_pixels: 64, most_pixels: 512}
  # Rows this far apart crowd into a few sets of the cache.
  - {when: {n: {min: 2048}}, in_place: false}

sum_parts:
  - {vector: 16, rows: 16, most_parts: 4096}
  - {when: {results: {max: 16384}}, rows: 4}

depthwise_gradient:
  - {vector: 16, pixels: 112, unroll: 1}

gemm:
  - variant: NATIVE

gemm_registers:
  - {when: {variant: [NATIVE, INTERLEAVED]}, most_accumulators: 512}
  # Twelve vectors of sums, two of the right side and a broadcast fit sixteen registers.
  - when: {variant: NATIVE}
    rows: [6, 5, 4, 3, 2, 1]
    vectors: 2
    vector: 8
    vector_lhs: false
    pack_rhs: true
    block_bytes: 131072
    tasks_per_unit: 8
  - {when: {variant: NATIVE, vector_width: 4}, vector: 4}
  - {when: {variant: NATIVE, vector_width: 8, type: F64}, vector: 4}
  - {when: {variant: NATIVE, vector_width: 16, type: [F16, F32]}, vector: 16}
  # AVX-512 has 32 registers.
  - {when: {variant: NATIVE, vector_width: 16, n: {min: 49}}, vectors: 4}
  # Panels of these widths leave fewer columns unused.
  - {when: {variant: NATIVE, vector_width: 16, type: [F16, F32], n: {min: 33, max: 48}}, vectors: 3}
  - {when: {variant: NATIVE, vector_width: 16, type: [F16, F32], n: {min: 65, max: 96}}, vectors: 3}
  - {when: {variant: NATIVE, vector_width: 16, type: [F16, F32], n: {min: 129, max: 144}}, vectors: 3}
  - {when: {variant: NATIVE, specialize: true, m: {max: 2}}, vectors: 4}
  # General kernels have two classes of sizes: one row, and more.
  - {when: {variant: NATIVE, specialize: false}, rows: [6]}
  - {when: {variant: NATIVE, specialize: false, m: 1}, rows: [1], vectors: 4}
  - {when: {variant: NATIVE, vector_width: 8, type: [F16, F32], n: {max: 8}}, vectors: 1}
  - {when: {variant: NATIVE, vector_width: 16, type: [F16, F32], n: {max: 16}}, vectors: 1}
  # Eight accumulators hide the latency of two multiply-add units.
  - {when: {variant: NATIVE, vector_width: 16, type: [F16, F32], n: {max: 16}, m: {min: 8}}, rows: [8]}
  # NEON has 32 registers too, and multiplies by a lane. So it holds four values of each left row.
  - when: {variant: NATIVE, vector_width: 4, registers: 32, type: F32, n: {min: 9}, m: {min: 2}}
    rows: [5, 4]
    vectors: 4
    vector_lhs: true
  - {when: {variant: NATIVE, vector_width: 4, registers: 32, type: F32, n: {min: 9}, m: {min: 2}, specialize: false}, rows: [5]}
  # AVX-512 reads a panel faster than the L2 cache gives it, so a part of K must fit the L1 cache.
  - when: {<<: &wide_panels {variant: NATIVE, vector_width: 16, type: F32, loader: matrix, n: {min: 49}, k: {min: 256}}, constant_b: true}
    block_depth: 128
  - {when: {<<: *wide_panels, specialize: true}, block_depth: 128}
  - {when: {variant: NATIVE, m: {min: 1024}, k: {min: 1024}}, block_bytes: 262144, block_depth: 1280, tasks_per_unit: 32}
  - {when: {variant: NATIVE, m: {min: 1024}, k: {min: 2048}}, block_depth: 512}

block_weights:
  - {panel: 32, item_columns: 16, item_blocks: 256, gather_chunk: 256}
  - {when: {vector_width: 4}, panel: 16}
  - {when: {vector_width: 16}, panel: 64}

gemm_blocks:
  - {vector: 8, vectors: 2, rows: 6, tiles: 24, words: 16}
  - {when: {vector_width: 4}, vector: 4}
  - {when: {vector_width: 16}, vector: 16, vectors: 4}
  - {when: {bits: 8}, words: 32}

gemv:
  - {vector: 8, vectors: 4, team: 1, batch: 4, staged: 16384, ahead: 2048}
  - {when: {weights: blocks}, batch: 1, ahead: 8192}
  - {when: {vector_width: 4}, vector: 4}
  - {when: {vector_width: 16}, vector: 16}

gemm_lowp:
  - when: {tensor_cores: false}
    dot: SIMD
    shapes: [[5, 2], [4, 2], [3, 3], [8, 1], [2, 3], [1, 4], [1, 1]]
    vector: 8
    item_depth: 5120
    patch_bytes: 160
    row_loop: true
    quad_unroll: 1
    ahead: 4096
    block_rows: 64
    block_columns: 1024
    tasks_per_unit: 8
  - {when: {dot: VNNI}, dot: VNNI}
  # Each share of the columns stages the rows again, which for an image's patches costs too much.
  - {when: {tensor_cores: false, loader: matrix}, uncut_rows: 8}
  # Each load from an image finds its tap anew, so a few wide ones are worth some wasted products.
  - {when: {tensor_cores: false, loader: image}, load_bytes: [16, 8, 4], load_cost: 100}
  - {when: {tensor_cores: false, loader: image, dot: VNNI}, load_cost: 400}
  - {when: {tensor_cores: false, vector_width: 4}, vector: 4}
  - when: {tensor_cores: false, vector_width: 16}
    shapes: [[6, 4], [7, 3], [8, 2], [8, 1], [1, 4], [1, 1]]
    vector: 16
  - when: {tensor_cores: false, vector_width: 4, registers: 32}
    shapes: [[4, 4], [6, 3], [8, 2], [8, 1], [1, 4], [1, 1]]
  - when: {tensor_cores: false, dot: SDOT}
    dot: SDOT
    shapes: [[6, 4], [7, 3], [8, 2], [8, 1], [1, 4], [1, 1]]

squeeze_excite:
  - fuse: false

fusion:
  - {fuse: false, bands: true}
  - {when: {kind: [separable, inverted_residual], type: F32, taps: {max: 25}, pixels_per_unit: {min: 300}}, fuse: true}
  # A small image gains if a band is tall enough, since bands expand the lines between them twice.
  - {when: {kind: [separable, inverted_residual], type: F32, taps: 9, lines_per_unit: {min: 5}, pixels_per_unit: {min: 45}}, fuse: true}
  # A block that narrows may take in an expansion. Any other gains only if it overflows the cache.
  - {when: {kind: separable, type: F32, narrows: false, pixels_per_unit: {max: 1500}}, fuse: false}
  # So that a new size needs no new kernel, its channels stand in for its size in the general form.
  - {when: {specialize: false, kind: separable, type: F32, narrows: false}, fuse: false}
  - {when: {specialize: false, kind: separable, type: F32, taps: {max: 25}, k: {max: 128}, width: {min: 8}}, fuse: true}
  - {when: {type: &bytes [QASYMM8, QASYMM8_SIGNED], taps: {max: 25}, pixels_per_unit: {min: 90}}, fuse: true}

fused_band:
  - {when: {kind: separable, type: F32, pixels_per_unit: {min: 300}}, tasks_per_unit: 8}
  # Small weights stay in cache anyway, and short steps leave room for the rows fetched ahead.
  - {when: {kind: separable, type: F32, k: {max: 128}}, cache_bytes: 65536}
  - {when: {specialize: false}, vectors: [2, 3, 1]}
  - {when: {vector_width: 4}, vector: 4}
  - {when: {vector_width: 16}, vector: 16, sums: 24, vectors: [4, 2]}
  - {when: {specialize: false, vector_width: 16, kind: separable, n: {max: 16}}, vectors: [1]}
  - {when: {vector_width: 4, registers: 32}, sums: 20, vectors: [4, 2]}
  # Beside its sums, an 8-bit tile holds the weights both as quads and as pairs.
  - {when: {type: *bytes}, sums: 10, vectors: [2, 3, 1]}
  - {when: {type: *bytes, vector_width: 16}, sums: 20, vectors: [4, 3, 2, 1]}
  - {when: {type: *bytes, vector_width: 4, registers: 32}, sums: 16, vectors: [4, 3, 2, 1]}

depthwise:
  - {vector: 8, height: 1, width: 7, block_tiles: 16, block_vectors: 128}
  - {when: {multiplier: 1, dilation: {max: 4}, filter: {max: 5}, stride: 1}, unrolled: true}
  - {when: {vector_width: 4}, vector: 4}
  - {when: {vector_width: 16, layout: NHWC, channels: {min: 16}}, vector: 16}

pooling:
  - {when: {layout: NHWC}, vector: 8}
  - {when: {layout: NHWC, vector_width: 16}, vector: 16}
  - {block_vectors: 32, block_width: 128}
  - {when: {taps: {max: 9}}, unrolled: true}

softmax:
  - team: 1
  - {when: {last_axis: true}, vector: 8}

normalization:
  - team: 1
  - {when: {vector_width: 16, length: {min: 64}}, vector: 16}

attention:
  - tiled: false

attention_query:
  - {team: 1, vector: 8, keys: 64, heads: 8, vectors: 8, unrolled: false}
  - {when: {vector_width: 4}, vector: 4}
  - {when: {vector_width: 16, type: [F16, F32]}, vector: 16}

rotary:
  - {vector: 8, pairs: 128, rows: 64}

attention_registers:
  - {vector: 8, vectors: 3, strip: 4, block_vectors: 24, keys: 128, tasks_per_unit: 6}
  - {when: {vector_width: 4}, vector: 4}
  - {when: {vector_width: 4, registers: 32, type: [F16, F32]}, strip: 8}
  - {when: {vector_width: 8, type: F64}, vector: 4}
  - {when: {vector_width: 16, type: [F16, F32]}, vector: 16, strip: 8, block_vectors: 48, keys: 64}
  # A block lies on its thread's stack, of which these take at most half a megabyte.
  - {when: {size: {min: 65}}, block_vectors: 24}
  - {when: {size: {min: 129}}, block_vectors: 6, keys: 64}

reduction:
  - {vector: 16, team: 1, items: 1} # a whole cache line at each step
  - {when: {along: true, columns: {max: 127}}, vector: 8}
  - {when: {columns: {max: 15}}, vector: 4}
  - {when: {length: {max: 256}}, items: 64}

transpose:
  - {vector: 8, block: 256, dense: false}

gather:
  - {vector: 8, chunk: 2048, positions: 256, paired_taps: 0} # two passes take half as long
  - {when: {inner: {min: 256}}, positions: 16}
  - {when: {inner: 1}, vector: 1}

prepare_image:
  - {vector: 8, chunk: 512}

find_true:
  - team: 1

suppress_boxes:
  - team: 1

overlap_add:
  - {vector: 8, channels: 256, pixels: 128}
  - {when: {vector_width: 16, columns: {min: 16}}, vector: 16}
  - {when: {columns: {max: 4}}, vector: 4}

sort:
  - {block: 4096, team: 1, chunk: 1024}

rnn:
  - {team: 1, vector: 16, panel: 16, unroll: 2}
  - {when: {type: F64}, vector: 8, panel: 8}
  - {when: {crowded: true, vector_width: {max: 8}}, rows: 3, vector: 8, panel: 8}
  - {when: {crowded: true, vector_width: {max: 8}, type: F64}, vector: 4, panel: 4}

scan:
  - team: 1
  - {when: {last_axis: false}, vector: 16}

scatter:
  - tasks_per_unit: 0
  - {when: {whole_rows: true}, vector: 8, chunk: 1024}

sampling:
  - {chunk: 256, points: 128}
  - {when: {channels: {min: 8}}, vector: 8}
