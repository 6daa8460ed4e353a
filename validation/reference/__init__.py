"""What each function should compute, in float64 NumPy. Images are NHWC."""
