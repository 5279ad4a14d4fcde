"""Simulation studies of coverage: python -m benchmarks.validity --help."""
