"""The losses that MMDetection lacks."""
