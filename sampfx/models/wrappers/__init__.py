"""Models around other models, and the check that a checkpoint fits."""
