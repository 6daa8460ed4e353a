# The portable default: a GPU with local memory. Each section's first rule sets every field.

launch: # facts: kernel, steps
  - work_group: 128 # work-items in a group, for kernels that share nothing
    wide_indices: false # 64-bit index arithmetic
    open_channels: false # general kernels take what the weights fix as arguments too

elementwise: # facts: type
  - vector: 4
    chunk: 4 # elements a work-item; a multiple of vector
  - {when: {type: F16}, vector: 8, chunk: 8}
  - {when: {type: [QASYMM8, QASYMM8_SIGNED]}, vector: 16, chunk: 16}

transfer:
  - host_pointers: false # where memory is shared, kernels work on the caller's arrays in place

persistent_kernel: # facts: in_plan; flops, those of one kernel
  - enabled: false # run them as one launch, on a device whose work-groups are host threads

persistent_gpu: # facts: a plan's launches, and the mean flops and bytes of one
  - enabled: false # on Hopper, run a plan's short kernels as the phases of one
    threads: 256 # of each compute unit; with more, a phase has fewer registers
    fewest: 4 # phases that are worth such a launch
    turns: 2 # the most work-groups that follow each other in one place; longer kernels run alone
    turns_without_barriers: 8
    prefetched_bytes: 16000000 # the largest weights that are fetched a phase ahead

direct_calls: # facts: flops and bytes, of all the kernels of a plan
  - enabled: false # a call that waits for its results runs a plan's phases on its own thread

peak:
  - items_per_unit: 4096
    rounds: 1024

packing:
  - lines: 1 # rows or columns a work-item
    depth: 4 # values of k a work-item

im2col:
  - vector: 4
    pixels: 1 # rows of the matrix a work-item
    channels: 4 # NHWC: of each tap, a work-item

# Facts: direction (forward, data or weights), type, layout, taps, stride, groups, channels and
# outputs (of one group), flops, flops_per_unit, and the forward output's pixels and shorter side.
convolution:
  - method: IMPLICIT_GEMM # if it applies and fits the workspace, or else the first fallback that does
    fallbacks: [IMPLICIT_GEMM, GEMM]
  - {when: {layout: NCHW, direction: forward}, method: GEMM}
  - {when: {direction: data, stride: {min: 2}}, method: GEMM}
  - {when: {direction: data, channels: {max: 8}, outputs: {min: 8}}, method: GEMM}
  - {when: {channels: 1, outputs: 1}, method: DIRECT}

# Narrow groups of a graph's convolution become wider ones, with zeros in their weights.
merged_groups: # facts: type, tensor_cores
  - width: 0 # the most channels of a merged group
    vector: 8 # a group may be wider, if only then its inputs are a multiple of this,
    most: 0 # up to this many

winograd: # facts: pixels, side, channels
  - tile: 2 # output pixels along each axis: 2 or 4
  - {when: {side: {min: 7}, pixels: {min: 128}}, tile: 4}
  - {when: {specialize: false, channels: {max: 128}}, tile: 4}

winograd_transform: # facts: stage (patches, filters or results), columns
  - vector: 1
    vectors: 1 # a work-item
    rows: 1 # tiles, or input channels of the filters, a work-item

fft_tile: # facts: filter, its size along one axis
  - length: 16 # of a tile's transform: a power of two
  - {when: {filter: {min: 6}}, length: 32}
  - {when: {filter: {min: 20}}, length: 64}
  - {when: {filter: {min: 40}}, length: 128}
  - {when: {filter: {min: 80}}, length: 256}

fft: # facts: columns
  - vector: 1
    vectors: 1 # a work-item

direct: # facts: columns, width
  - vector: 4
    vectors: 1 # a work-item
    width: 4 # pixels of a tile
    block_tiles: 1 # a work-item

weight_gradient: # facts: n (outputs), flops
  - outputs_per_unit: 32768 # the pixels are cut into parts until the products have this many
    least_pixels: 128 # of a part
    most_pixels: 8192
    in_place: true # read the output's gradient where it lies, or else pack it
  - {when: {flops: {min: 5000000000}}, outputs_per_unit: 65536}

sum_parts: # facts: results
  - vector: 1
    rows: 1 # a work-item
    most_parts: 16 # if there are more, a reduction adds them first
  - {when: {results: {min: 200000}}, rows: 8}

depthwise_gradient: # facts: columns
  - vector: 4
    pixels: 28 # of a part, rounded up to whole lines
    unroll: 7

half_sums: # facts: taps, depthwise
  - enabled: false # whether an F16 model's convolutions get accumulate=F16, where the device allows

# Facts of the gemm sections: batches, m, n, k, ragged_k (no multiple of 8), type, sums, loader, constant_b.
gemm:
  - variant: TILED

gemm_registers: # also: variant
  - rows: [4, 2, 1] # heights of the tile; the first that wastes few rows is taken
    vectors: 1 # width of the tile
    vector: 4
    most_accumulators: 64 # a tile of more values is narrowed
    k_unroll: 1
    vector_lhs: true # load the left side by vectors
    lhs_vector: 4 # their width: 4 or 8
    converts_lhs: false # round an F32 left side to F16 as it is loaded, or else in a pass before
    byte_offsets: false # reach each k by a 32-bit offset from fixed pointers, or else step the pointers
    real_totals: false # with half accumulators, sum only k_unroll products in them, and those sums in F32
    scalar_fma: false
    left_multiplier: 1 # tiles in a panel of the interleaved left side
    right_multiplier: 1 # tiles in a panel of the packed right side
    pack_rhs: false # pack the right side even where it could be read in place
    pad_rows: false # ask for padding to store a whole vector at a row's end
    block_bytes: 0 # left-side bytes that a work-item keeps in cache; 0 for a single tile
    block_depth: 1280 # the most values of k in such a block
    tasks_per_unit: 1
  - {when: {specialize: false}, rows: [4]}
  - {when: {specialize: false, m: 1}, rows: [1]}
  - {when: {variant: NATIVE}, k_unroll: 4}
  - {when: {variant: [INTERLEAVED, INTERLEAVED_BIFROST]}, rows: [4]}
  - {when: {variant: [NATIVE_BIFROST, INTERLEAVED_BIFROST]}, scalar_fma: true, k_unroll: 4, byte_offsets: true}
  - {when: {variant: NATIVE_BIFROST, m: 1}, k_unroll: 8}
  - {when: {variant: INTERLEAVED_BIFROST}, left_multiplier: 2, right_multiplier: 4}
  # Half arithmetic is packed even on Bifrost.
  - {when: {sums: F16}, vector: 8, scalar_fma: false}

# A tile is a work-group's rows and columns, the values of k that it stages at a time, and a
# work-item's share. Its slices are teams that split k; depth is a multiple of 4 * slices.
# Of those offered, the one that finishes first is taken: a busy compute unit does `speed`
# multiply-adds a cycle with it, and filling the unit costs as much as `ramp` further groups.
gemm_tiled:
  - tiles:
      square: {rows: 128, columns: 128, depth: 8, item_rows: 8, item_vectors: 2, speed: 110, ramp: 1.0}
      wide: {rows: 64, columns: 128, depth: 16, item_rows: 8, item_vectors: 2, speed: 106, ramp: 0.2}
      tall: {rows: 128, columns: 64, depth: 16, item_rows: 8, item_vectors: 2, speed: 100, ramp: 0.1}
      medium: {rows: 64, columns: 64, depth: 16, item_rows: 8, item_vectors: 1, speed: 94, ramp: 0.3}
      narrow: {rows: 128, columns: 32, depth: 16, item_rows: 8, item_vectors: 1, speed: 87, ramp: 0.6}
      narrowest: {rows: 128, columns: 16, depth: 16, item_rows: 4, item_vectors: 1, speed: 55, ramp: 0.6}
      small: {rows: 64, columns: 32, depth: 16, item_rows: 4, item_vectors: 1, speed: 68, ramp: 0.3}
      split: {rows: 32, columns: 32, depth: 32, item_rows: 4, item_vectors: 1, slices: 4, speed: 61, ramp: 0.2}
      deep: {rows: 16, columns: 16, depth: 128, item_rows: 4, item_vectors: 1, slices: 16, speed: 35, ramp: 0}
      vector: {rows: 4, columns: 16, depth: 128, item_rows: 4, item_vectors: 1, slices: 32, speed: 10, ramp: 0}
    offered: [square, wide, tall, medium, narrow, narrowest, small, split]
  - {when: {k: {min: 128}}, offered: [square, wide, tall, medium, narrow, narrowest, small, split, deep, vector]}
  # A gathered left side needs a row for each work-item.
  - {when: {loader: image, ragged_k: true}, offered: [tall, narrow, narrowest]}

block_weights:
  - panel: 16 # columns; a multiple of 16, of four vectors, and of the tile of gemm_blocks
    item_columns: 1 # that a work-item packs; it divides the panel
    item_blocks: 1 # that a work-item quantises
    gather_chunk: 8 # values of an embedding a work-item; a multiple of 8

gemm_blocks: # facts: bits
  - vector: 4
    vectors: 1 # width of the register tile
    rows: 8 # its height
    tiles: 1 # the most that share what a work-item unpacks
    words: 1 # of each column, unpacked at a time

gemv: # facts: weights (F16, F32 or blocks), n
  - vector: 4
    vectors: 1 # a work-item
    team: 256 # work-items that share columns and split k; a power of two
    lanes: 8 # those of them that lie side by side. They are halved, down to least_lanes,
    least_lanes: 2 # until each compute unit has groups_per_unit teams
    groups_per_unit: 0.9
    batch: 8 # values of k, or words of a block, that are loaded before any is used
    staged: 0 # the longest row that a lone work-item copies
    ahead: 0 # bytes that a CPU prefetches
  - {when: {weights: F16}, vector: 8}

gemm_lowp: # also: tensor_cores, dot (the device's capability)
  - dot: PORTABLE # the form of dot.h
    shapes: [[4, 1], [2, 1], [1, 1]] # a work-item's [rows, vectors] on offer; the cheapest is taken
    vector: 4
    item_depth: 16 # the most values of a row that a work-item stages at a time
    load_bytes: [4] # the loads on offer, to whole ones of which each run of a row is padded
    load_cost: 0 # of one load, in multiply-adds; at 0 the least padding wins
    patch_bytes: 0 # the longest patch of single bytes that gets an unguarded, unrolled load
    row_loop: false # rows of single bytes share their staging code, and so lie in memory
    quad_unroll: 4 # quads in one pass of the inner loop
    step_unroll: 1 # stagings in one pass of the outer loop
    ahead: 0 # bytes that a CPU prefetches
    uncut_rows: 0 # with at most this many tiles of rows, only the columns are shared out
    block_rows: 1 # the most tiles that a work-item computes, down and across
    block_columns: 1
    tasks_per_unit: 1 # blocks shrink until each compute unit has this many
  - {when: {dot: INTEGER_DOT}, dot: KHR}
  - {when: {dot: ARM_DOT}, dot: ARM}
  - {when: {dot: DP4A}, dot: DP4A, vector: 8}
  - when: {tensor_cores: true}
    dot: MMA
    shapes: [[4, 1], [2, 1]]
    vector: 8
    step_unroll: 2
    block_columns: 16
    tasks_per_unit: 64

# Facts of the next three: kind (separable, inverted_residual or head), type, tensor_cores, k, n,
# narrows (n below k), width, taps, lines_per_unit, pixels_per_unit, flops_per_unit.
fusion:
  - fuse: false # whether a graph runs the block as one kernel
    bands: false # fused_band, or else fused_block
  # A small block costs less than the launches that it saves, and a thin one saves traffic.
  - {when: {taps: {max: 49}, flops_per_unit: {max: 1500000}}, fuse: true}
  - {when: {kind: head, taps: {max: 127}, flops_per_unit: {max: 1500000}}, fuse: true}
  - {when: {taps: {max: 25}, k: {max: 192}, n: {max: 64}}, fuse: true}
  # But every tile expands its rim again, and every part of a head averages again.
  - {when: {kind: inverted_residual, tensor_cores: false, k: {min: 385}}, fuse: false}
  - {when: {kind: inverted_residual, tensor_cores: false, k: {min: 145}, flops_per_unit: {min: 1500000}}, fuse: false}
  - {when: {kind: head, pixels_per_unit: {min: 0.1}}, fuse: false}

squeeze_excite: # facts: type, units (of the hidden layer)
  - fuse: true # whether a graph runs the block as two kernels, or else layer by layer
    vector: 4
    team: 256 # a work-group; a power of two
    lanes: 8 # vectors of channels that a work-group takes; a power of two
    groups_per_unit: 8 # an image's pixels are cut into parts until there are this many work-groups,
    most_parts: 64 # or this many parts,
    least_loads: 4 # or a work-item has only this many pixels
    most_loads: 256 # it never has more, which keeps its sum accurate
  - {when: {type: F16}, vector: 8}
  # Each work-group reads its slice of both layers' weights, for one image alone.
  - {when: {units: {min: 513}}, fuse: false}

fused_band:
  - vector: 8
    sums: 12 # vectors of a register tile
    vectors: [2, 1] # widths of the tile on offer; the first that wastes the fewest columns is taken
    strip: 7 # the most pixels filtered at a time
    most_rows: 8 # of a general kernel's tile, where each row's address takes a register
    least_pixels: 28 # of a general kernel's step, even if they take more than cache_bytes
    cache_bytes: 196608 # what the lines of one step may take
    tasks_per_unit: 1 # each band expands the lines that it shares with the next again

fused_block:
  - work_group: 256
    sides: [1, 2, 4, 7, 8, 14, 16] # heights and widths of the tiles on offer
    most_rows: 16 # of a work-item's product without tensor cores; each takes four registers
    most_strip: 8 # pixels that a work-item filters
    unroll: 8 # steps of a product's loop over k; a head loads four times as many pixels at once
    rank: 0 # take not the best estimate, but the one this many places behind it
    # The tile with the least estimated time is taken. A compute unit spends these cycles on each
    # group, multiply-add, weight loaded, depthwise tap, input loaded and sum finished.
    cycles: {group: 270, product: 0.0025, weight: 0.013, tap: 0.0014, input: 0.04, sum: 0.096}
    stall: 3.0 # the time that a lone group waits, as a share of that
    resident: 4 # the most groups that share a compute unit

# As above, with a grid of warps_m x warps_n warps and `stages` buffers of 64 values of k. A warp
# has a multiple of 16 columns; with warpgroups, it has all of the tile's. If `resident` groups are
# sure to fit a compute unit, only so many are launched, and each takes many tiles. The epilogue
# costs as much as `tail` more values of k. A compute unit reads at most 45 bytes a cycle from L2,
# which is why the largest tiles are the quickest.
gemm_tensor_core: # also: hopper
  - tiles:
      warpgroup_128x256: {rows: 128, columns: 256, warps_m: 8, stages: 4, resident: 1, warpgroups: true, speed: 2950, ramp: 0, tail: 400}
      warpgroup_192x192: {rows: 192, columns: 192, warps_m: 12, stages: 4, resident: 1, warpgroups: true, speed: 2460, ramp: 0, tail: 360}
      warpgroup_128x192: {rows: 128, columns: 192, warps_m: 8, stages: 5, resident: 1, warpgroups: true, speed: 2400, ramp: 0, tail: 310}
      warpgroup_square: {rows: 128, columns: 128, warps_m: 4, stages: 3, resident: 2, warpgroups: true, speed: 2560, ramp: 0.2, tail: 300}
      warpgroup_wide: {rows: 64, columns: 128, warps_m: 4, stages: 4, warpgroups: true, speed: 1760, ramp: 0, tail: 260}
      warpgroup_tall: {rows: 128, columns: 64, warps_m: 4, stages: 2, warpgroups: true, speed: 1700, ramp: 0.5, tail: 190}
      warpgroup_medium: {rows: 64, columns: 64, warps_m: 4, stages: 6, warpgroups: true, speed: 1480, ramp: 0.1, tail: 190}
      tall: {rows: 128, columns: 64, warps_m: 4, stages: 2, speed: 1450, ramp: 0.5, tail: 190}
      narrow: {rows: 128, columns: 32, warps_m: 4, stages: 3, speed: 950, ramp: 0.3, tail: 120}
      narrowest: {rows: 128, columns: 16, warps_m: 4, stages: 2, speed: 520, ramp: 1.1, tail: 120}
      small: {rows: 32, columns: 32, warps_m: 2, warps_n: 2, stages: 4, speed: 680, ramp: 0.7, tail: 120}
      sliced_wide: {rows: 32, columns: 64, warps_m: 2, slices: 4, stages: 4, speed: 850, ramp: 0, tail: 520}
      sliced: {rows: 32, columns: 32, warps_m: 2, slices: 4, stages: 4, speed: 560, ramp: 0, tail: 460}
      deep: {rows: 16, columns: 32, warps_m: 1, warps_n: 2, slices: 4, stages: 4, speed: 320, ramp: 0, tail: 400}
      deepest: {rows: 16, columns: 16, warps_m: 1, slices: 4, stages: 4, speed: 190, ramp: 0, tail: 240}
    offered: [tall, narrow, narrowest, small, deep] # each shrinks to fit local memory
  - when: {hopper: true}
    offered: [warpgroup_128x256, warpgroup_192x192, warpgroup_128x192, warpgroup_square, warpgroup_wide,
      warpgroup_tall, warpgroup_medium, narrow, narrowest, small, sliced_wide, sliced, deep, deepest]
  - {when: {loader: image, ragged_k: true}, offered: [tall, narrow, narrowest]}
  - {when: {loader: image, ragged_k: true, hopper: true}, offered: [warpgroup_tall, narrow, narrowest]}

# The same in TF32, where a buffer has 32 values of k, and a warp a multiple of 32 columns.
gemm_tf32:
  - tiles:
      square: {rows: 128, columns: 128, warps_m: 2, warps_n: 2, stages: 3, vector: 4, speed: 660, ramp: 0.3, tail: 100}
      tall: {rows: 128, columns: 64, warps_m: 4, stages: 3, vector: 4, speed: 560, ramp: 0.3, tail: 60}
      medium: {rows: 64, columns: 64, warps_m: 2, warps_n: 2, stages: 3, vector: 4, speed: 460, ramp: 0.4, tail: 40}
      narrow: {rows: 128, columns: 32, warps_m: 4, stages: 2, vector: 4, speed: 340, ramp: 1.0, tail: 20}
      sliced: {rows: 32, columns: 32, warps_m: 2, slices: 4, stages: 4, vector: 4, speed: 250, ramp: 0, tail: 250}
      deep: {rows: 16, columns: 32, warps_m: 1, slices: 8, stages: 4, vector: 4, speed: 170, ramp: 0, tail: 300}
    offered: [square, tall, medium, narrow, sliced, deep]
  - {when: {loader: image, ragged_k: true}, offered: [tall, narrow]}

# Facts: layout, type, sums, filter, stride, plain (no dilation or multiplier), dilation,
# multiplier, width, channels, outputs_per_unit.
depthwise:
  - unrolled: false # NHWC: the tiled kernel, or else the general one
    strip: false # NHWC, if unrolled: a tile of one line, and a loop over the filter's rows
    vector: 4
    height: 2 # output pixels of a tile
    width: 2
    block_tiles: 1 # tiles (NCHW: lines) a work-item
    block_vectors: 1 # vectors a work-item
    halo: false # ask for zeroed tensor padding instead of guarding edges
    pad_rows: false # ask for padding to move a whole vector at a row's end
  - {when: {plain: true, filter: {max: 7}, stride: {max: 2}}, unrolled: true}

pooling: # facts: layout, type, taps
  - vector: 4
    block_vectors: 1 # vectors of channels a work-item
    block_width: 1 # pixels a work-item
    unrolled: false # windows that lie wholly in the image have code of their own
    reduces: false # pool a whole image with the reduction kernel, whose work-items share it
  - {when: {layout: NCHW}, vector: 1}
  - {when: {taps: {min: 128}}, reduces: true}
  - {when: {specialize: false}, reduces: true}

softmax: # facts: length, last_axis
  - vector: 1
    team: 1 # work-items that share a line; a power of two
  - {when: {last_axis: true, length: {min: 33}}, team: 32}
  - {when: {last_axis: true, specialize: false, length: {min: 5}}, team: 32}
  - {when: {last_axis: true, length: {min: 512}}, team: 256}

normalization: # facts: length
  - vector: 8
    team: 1 # work-items that share a row; a power of two
  - {when: {length: {min: 33}}, team: 8}
  - {when: {length: {min: 129}}, team: 32}
  - {when: {length: {min: 1025}}, team: 128}

# Rows that lanes of an NVIDIA warp hold in registers. Facts: vectors, those of 16 bytes in a row.
short_normalization:
  - {team: 0, kept: 0} # lanes that share a row, or 0 for the kernel above; vectors that each keeps

# Facts of the attention sections: type, size (the larger of a head's two), masked. None is a length,
# so that every length has the same kernel.
attention:
  - tensor_cores: false # use them where the type, the head size and the device allow
    tiled: true # or else local memory, if any tile fits; or else registers alone

attention_query: # facts: type
  - team: 256 # work-items that share a head, if they fit; or else the keys are cut into splits
    vector: 4
    keys: 16 # of a split; a multiple of vector
    heads: 1 # the most of a group that a work-item takes
    vectors: 4 # of values, summed at a time
    unrolled: true # the loops over a split's keys, so that its scores stay in registers
  - {when: {type: F16}, vector: 8, vectors: 2}

rotary:
  - vector: 4
    pairs: 4 # a work-item; a multiple of vector
    rows: 1 # a work-item

attention_registers:
  - vector: 4
    vectors: 1 # of rows in the register tile
    strip: 4 # its keys, or its columns of values
    block_vectors: 1 # the most that a work-item takes; a multiple of vectors
    keys: 16 # packed at a time; a multiple of vector and of strip
    tasks_per_unit: 1

# A tile is halved until the device can run it.
attention_tiled:
  - teams: 16
    team: 8 # work-items that share the same rows
    item_vectors: 1 # a team's vectors of four rows
    item_keys: 4 # a work-item's keys of one tile
  - {when: {size: {min: 97}}, team: 16}

attention_tensor_core: # also: hopper
  - warps: 4 # of 16 rows each; a multiple of 4
    keys: 64 # of one stage; halved until the stages fit
    stages: 2
    warpgroups: false
    most_values: 128 # wider ones are cut into slices, each of which works out the scores again
  - {when: {hopper: true}, warpgroups: true, stages: 3}
  - {when: {hopper: true, size: {min: 129}}, warps: 8, stages: 2, most_values: 256}

reduction: # facts: along (the last axis is reduced), length, columns
  - vector: 4
    team: 1 # work-items that share the terms; a power of two
    items: 1 # neighbouring results of a team; a power of two, and at most a team that is not 1
  - {when: {along: true, length: {min: 64}}, team: 32}
  - {when: {along: true, length: {min: 2048}}, team: 256}
  - {when: {along: false, length: {min: 32}}, team: 128, items: 8}
  - {when: {along: false, length: {min: 1024}}, team: 256, items: 2}

transpose:
  - vector: 4
    block: 4 # elements along each axis a work-item; a multiple of vector
    dense: true # write several short rows, such as a picture's pixels, as whole vectors

gather: # facts: inner (elements after the axis), type
  - vector: 4
    chunk: 4 # inner elements a work-item; a multiple of vector
    positions: 1 # indices a work-item
    paired_taps: 2 # a resize takes both axes in one kernel, if each has at most this many taps
  - {when: {inner: 1}, vector: 1}

prepare_image:
  - vector: 1 # pixels at a time
    chunk: 1 # pixels of a row a work-item; a multiple of vector

find_true:
  - team: 256 # work-items that share the mask; a power of two

suppress_boxes:
  - team: 256 # work-items that share an image; a power of two

overlap_add: # facts: columns
  - vector: 4
    channels: 4 # a work-item; a multiple of vector
    pixels: 1 # a work-item

sort:
  - block: 2048 # entries that a work-group sorts in local memory; a power of two
    team: 256
    chunk: 1 # pairs, or results, a work-item

rnn: # facts: type, units, crowded (there are more sequences and directions than compute units)
  - team: 256 # work-items that share a sequence's units; a power of two
    rows: 1 # sequences that a team takes, which share the loads of the weights
    vector: 1 # units at a time
    panel: 32 # units whose packed weights are neighbours; a multiple of vector
    unroll: 8
  - {when: {units: {max: 64}}, team: 64}
  - {when: {crowded: true}, rows: 4, unroll: 4}

scan: # facts: length, last_axis
  - team: 1 # work-items that share a line; a power of two
    vector: 1 # neighbouring lines of a work-item without a team
  - {when: {length: {min: 256}}, team: 128}

scatter: # facts: whole_rows (the elements of the last axis share their index)
  - vector: 1
    chunk: 1 # columns a work-item; a multiple of vector
    tasks_per_unit: 256 # lines are cut into parts until there are this many work-items

sampling: # facts: channels
  - vector: 4
    chunk: 4 # channels a work-item; a multiple of vector
    points: 1 # of a grid, a work-item
  - {when: {channels: {max: 3}}, vector: 1}
