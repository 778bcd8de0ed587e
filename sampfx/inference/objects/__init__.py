"""From an image's overlapping proposals to one mask per object."""
