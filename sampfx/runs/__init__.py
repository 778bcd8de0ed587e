"""Long runs over files: their photographs, their output folder, their ranks, and going on."""
