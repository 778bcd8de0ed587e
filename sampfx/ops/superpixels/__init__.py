"""Kernels that make superpixels, and that join them with masks and features."""
