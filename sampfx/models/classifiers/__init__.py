"""What masks look like, and the classifier that judges them by it."""
