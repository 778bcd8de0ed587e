"""The zoom: from a photograph, through views of it, to its masks."""
