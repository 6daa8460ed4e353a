"""Benchmarks against other libraries; see docs/performance.md."""
