"""What runs on the host around a network. Nothing here imports torch or MMDetection."""
