"""How `sampfx adapt` learns the wanted objects from a few annotated photographs."""
