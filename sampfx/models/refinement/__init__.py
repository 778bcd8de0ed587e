"""Heads that move coarse outlines onto the edges of their objects."""
