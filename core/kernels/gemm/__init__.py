"""The matrix product: its operands, its epilogue and the kernels that multiply."""
