"""Heads whose window is the whole image."""
