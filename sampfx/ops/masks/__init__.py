"""Kernels on packed masks."""
