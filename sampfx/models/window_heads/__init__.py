"""Heads that give each window a score and a mask."""
