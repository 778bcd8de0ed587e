"""What masks look like, and the classifiers that judge them by it."""

from sampfx.models.classifiers import dinov2, semantic_classifier  # noqa: F401
