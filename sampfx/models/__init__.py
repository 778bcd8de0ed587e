"""Detectors and their parts. Importing this registers them with MMDetection."""

# ruff: noqa: F401
from sampfx.models.backbones import branched_resnet, frozen, sam2, timm_backbone
from sampfx.models.classifiers import proposal_classifier
from sampfx.models.detectors import (
    attention_mask,
    deepfh,
    mask_refiner,
    rpn_head,
    superpixel_attention_mask,
)
from sampfx.models.losses import outline_loss
from sampfx.models.necks import any_pyramid, light_pyramid, pyramid_variants, residual_pyramid
from sampfx.models.refinement import gated_head, joint, outline_head, superpixel_head, variants
from sampfx.models.soams import adaptive_soam, single_soam, soam
from sampfx.models.task_modules import cell_assigners, samplers, window_assigners
from sampfx.models.whole_heads import whole_image_head
from sampfx.models.window_heads import dynamic_head, prompted_head, window_head
from sampfx.models.wrappers import augmented, mixed_proposals, refined, tiled
