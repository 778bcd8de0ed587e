"""Boxes and points as prompts."""
