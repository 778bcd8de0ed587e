"""Detectors and their parts. Importing this registers them with MMDetection."""

# ruff: noqa: F401
from sampfx.models import deepfh, superpixel_generator
from sampfx.models.backbones import branched_resnet, frozen, sam2
from sampfx.models.detectors import (
    attention_mask,
    mask_refiner,
    superpixel_attention_mask,
)
from sampfx.models.heads import (
    adaptive_soam,
    dynamic_window,
    gated_refinement,
    joint_refinement,
    outline,
    prompted_window,
    proposal_stage,
    refinement,
    refinement_variants,
    single_soam,
    soam,
    window,
)
from sampfx.models.necks import any_pyramid, light_pyramid, pyramid_variants, residual_pyramid
from sampfx.models.wrappers import mixed_proposals, refined, tiled
