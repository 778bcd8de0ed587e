"""What the parts are made of, and how a config builds them."""
