"""Assigners and samplers. They work on the host, on one image at a time."""
