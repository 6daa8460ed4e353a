# Configurations that users of other libraries reported wrong, each under the fault they saw.
# The quick tier runs them with the device's own target; `other_targets` repeats them.

faults:
  tier: quick
  cases: &faults
    # Output left unwritten.
    - {op: depthwise, height: 5, width: 5, channels: 4, kernel: 3, dilation: 2, same: true}
    # Channels in the wrong order.
    - {op: depthwise, height: 9, width: 9, channels: 3, kernel: 3, same: true, multiplier: 2}
    # Should be 4 in the corners, 6 on the edges and 9 inside.
    - {op: depthwise, height: 150, width: 150, channels: 32, kernel: 3, same: true, data: {src: 1, weights: 1}}
    # A negative pad.
    - {op: convolution, height: 133, width: 210, channels: 3, outputs: 8, kernel: 1, stride: 2, same: true}
    # Last column wrong.
    - {op: convolution, height: 4, width: 4, channels: 1, outputs: 1, kernel: 2}
    # Invalid work size.
    - {op: convolution, height: 217, width: 217, channels: 3, outputs: 8, kernel: 3, same: true}
    # The wrong axes padded.
    - {op: convolution, height: 8, width: 8, channels: 3, outputs: 5, kernel: 3, stride: 2, pad_bottom: 1, pad_right: 1, bias: true}
    # An item of a batch differs from its own run.
    - {op: convolution, batch: 4, height: 256, width: 256, channels: 3, outputs: 8, kernel: 3, stride: 2, pad_top: 1, pad_left: 1, pad_bottom: 1, pad_right: 1}
    # The shape should be (1, 9, 9, 4).
    - {op: deconvolution, height: 5, width: 5, channels: 3, outputs: 4, kernel: 4, stride: 2, pad_top: 1, pad_left: 1, pad_bottom: 2, pad_right: 2}
    # Output [32i, 32j] should equal input [i, j].
    - {op: resize, shape: [1, 9, 9, 21], size: [257, 257], sampling: align_corners}
    # The last value should be 4.
    - {op: pooling, kind: avg, height: 4, width: 4, channels: 1, kernel: 3, stride: 2, pad_top: 1, pad_left: 1, pad_bottom: 1, pad_right: 1, ceil_mode: true, data: {src: counting}}
    # Windows without a pixel.
    - {op: pooling, kind: max, height: 4, width: 4, channels: 3, kernel: 2, stride: 2, pad_top: 2, pad_left: 2, pad_bottom: 2, pad_right: 2, refused: hold only padding}
    # A sum that overflows F16.
    - {op: pooling, kind: avg, height: 256, width: 256, channels: 4, kernel: 256, dtype: f16, data: {src: 1.5}}
    # A beta of 0 reads c.
    - {op: gemm, m: 4, n: 10, k: 33, c: full, beta: 0, data: {c: .nan}}
    # Invalid work-group size on a small device.
    - {op: gemm, m: 3, n: 1000, k: 2048, device: {max_work_group_size: 16}}
    # Spare vector lanes counted and written.
    - {op: softmax, shape: [1, 3, 3, 5], data: {src: [-9, -1]}}

other_targets:
  cases: *faults
  pairs:
    target: [cpu, nvidia, midgard, bifrost]
