"""Between the host and a device: inputs, transfers and precision."""
