"""The types, and their fields, that a config in a weights or ONNX file may hold.

mmengine imports and calls whatever an unknown `type` names, and some classes hand a field on to it.
So everything that is not listed here is refused. List a field only if no string in it is ever
imported or evaluated. Where a type takes configs of other types, those are checked in their turn.
"""

import re
from collections.abc import Mapping
from typing import Any

from sampfx.errors import InputError

_DETECTOR = "backbone neck train_cfg test_cfg data_preprocessor"
_TWO_STAGES = f"{_DETECTOR} rpn_head roi_head"
_ATTENTION_MASK = f"""{_DETECTOR} levels soam_head window_head outline_head classifier
    mixed_precision whole_head"""
_REFINED = f"{_ATTENTION_MASK} superpixels superpixel_maps refinement_head refinement_only"
_RESNET = """depth in_channels stem_channels base_channels num_stages strides dilations out_indices
    style deep_stem avg_down frozen_stages norm_cfg norm_eval with_cp zero_init_residual
    pretrained"""
_PYRAMID = "levels in_channels channels fine_stage adapter_blocks"
_SOAM = "levels in_channels hidden threshold assigner sampler loss_cls"
_WINDOW_HEAD = "levels in_channels fine_channels channels mask_size assigner sampler loss_mask"
_DYNAMIC_HEAD = f"""{_WINDOW_HEAD} blocks hidden margin novelty attention_power second_looks kinds
    object_scores loss_dice loss_quality"""
_REFINEMENT = "maps fine_channels max_thickness channels"
_CLASSIFYING = f"{_REFINEMENT} hidden bilateral threshold opening closing loss_cls"
_SUPERPIXELS = """method counts true_edges alpha bins block_levels clusters coarsest colours combine
    compactness contrast density_sigma edge_path edges fit folder growth iterations merge_order
    min_size min_sizes prior scales sigma smoothness surplus threshold weights"""
_LOSS = "loss_weight reduction"
_LOADING = "to_float32 color_type imdecode_backend ignore_empty backend_args"
_ROI_HEAD = "bbox_roi_extractor bbox_head mask_roi_extractor mask_head train_cfg test_cfg"
_DENSE_HEAD = """num_classes in_channels feat_channels anchor_generator bbox_coder loss_cls
    loss_bbox reg_decoded_bbox train_cfg test_cfg"""
_NORM = "eps momentum affine track_running_stats requires_grad"
_INIT = "layer bias bias_prob"
_NMS = "iou_threshold sigma min_score method"

# Every type may also have an `init_cfg`.
TYPES = {
    # Detectors
    "AttentionMask": _ATTENTION_MASK,
    "SuperpixelAttentionMask": _REFINED,
    "MaskRefiner": f"{_REFINED} coarse_only",
    "DeepFH": "network pretrained train_cfg test_cfg data_preprocessor",
    # Wrappers, which also have the fields of the detector that they name
    "TiledDetector": "detector tiling",
    "RefinedDetector": "detector refinement box_masks",
    "LogoDetector": """proposer classifier proposer_checkpoint proposals iou_threshold samples
        max_rotation""",
    "MixedProposalRCNN": f"{_TWO_STAGES} budgets proposer max_overlap",
    # Backbones and necks
    "FrozenBackbone": "backbone mixed_precision",
    "SAM2Encoder": "repo revision folder trunk blocks",
    "DINOv2Encoder": "repo revision folder trunk",
    "BranchedResNet": f"{_RESNET} levels",
    "StemResNet": f"{_RESNET} levels",
    "TimmBackbone": "name strides pretrained norm_eval drop_path_rate",
    "AnyPyramid": "levels in_channels strides neck channels fine_channels",
    "LightPyramid": "levels in_channels widths blocks channels dropout",
    "ResidualPyramid": _PYRAMID,
    "DilatedPyramid": _PYRAMID,
    "ReversePyramid": _PYRAMID,
    "StemPyramid": f"{_PYRAMID} stem_channels",
    # Heads
    "SOAMHead": _SOAM,
    "SingleSOAMHead": _SOAM,
    "AdaptiveSOAMHead": """levels in_channels channels margin model_label_weight large_weight
        novelty max_overlap candidates assigner loss_cls loss_bbox""",
    "WindowHead": f"""{_WINDOW_HEAD} objectness_widths mask_width dropout objectness_positives
        loss_size standardise mask_relu learns_quality min_masks loss_cls loss_foreground""",
    "DynamicWindowHead": _DYNAMIC_HEAD,
    "PromptedWindowHead": f"{_DYNAMIC_HEAD} judge_channels loss_gain",
    "WholeImageHead": """levels mask_size in_channels channels blocks key_channels masks min_side
        same_iou novelty samples dropout loss_mask loss_dice loss_quality""",
    "OutlineHead": """in_channels fine_channels channels blocks field_size min_side samples
        loss_grid loss_mask""",
    "GatedRefinementHead": f"""{_REFINEMENT} rounds guide_channels certain gate_power loss_grid
        loss_mask""",
    "SuperpixelRefinementHead": _CLASSIFYING,
    "WeightingRefinementHead": _CLASSIFYING,
    "PixelBilateralRefinementHead": _CLASSIFYING,
    "ProposalClassifier": "in_channels components num_centres num_classes",
    "SemanticClassifier": "encoder head keeps_scores",
    "AttentionMaskRPNHead": """in_channels strides levels channels fine_channels soam_head
        window_head train_windows num_classes train_cfg test_cfg""",
    "FrozenRefiner": "config checkpoint test_cfg",
    "JointRefinement": "in_channels superpixels head per_window mask_size samples",
    "LogoClassifier": "num_classes widths hidden dropout kernel_size",
    "TimmLogoClassifier": "num_classes name size",
    # Assigners, samplers and superpixels
    "FittingSizeAssigner": "fit",
    "AlignedCellAssigner": "topk fit",
    "CentredWindowAssigner": "fit centre_tolerance",
    "IoUWindowAssigner": "margin min_iou tie",
    "NegativeCellSampler": "negatives_per_positive positive_weight",
    "NearMissSampler": "positives near_misses background balance",
    "ObjectBalancedSampler": """positives best others prompts alternatives model_label_weight
        large_weight margin""",
    "SuperpixelGenerator": _SUPERPIXELS,
    # Losses
    "OutlineLoss": "edge_weight loss_weight",
    "CrossEntropyLoss": f"""{_LOSS} use_sigmoid use_mask class_weight bg_cls_weight ignore_index
        avg_non_ignore""",
    "DiceLoss": f"{_LOSS} use_sigmoid activate naive_dice eps",
    "FocalLoss": f"{_LOSS} use_sigmoid gamma alpha activated",
    "QualityFocalLoss": f"{_LOSS} use_sigmoid beta activated",
    "GIoULoss": f"{_LOSS} eps",
    "IoULoss": f"{_LOSS} eps linear mode",
    "L1Loss": _LOSS,
    "SmoothL1Loss": f"{_LOSS} beta",
    # The steps of a test pipeline
    "LoadImageFromFile": _LOADING,
    "LoadImageFromNDArray": _LOADING,
    "LoadAnnotations": "with_bbox with_label with_mask with_seg poly2mask backend_args",
    "LoadObjects": "",
    "LoadSegmentation": "",
    "LoadProposals": "num_max_proposals",
    "ProposalBroadcaster": "transforms",
    "Resize": "scale scale_factor keep_ratio clip_object_border backend interpolation",
    "Pad": "size size_divisor pad_to_square pad_val padding_mode",
    "Weather": "effects prob seed",
    "PackDetInputs": "meta_keys",
    "AddSuperpixels": _SUPERPIXELS,
    # The detectors of mmdet that the shipped configs use, and their parts
    "FastRCNN": f"{_DETECTOR} roi_head",
    "FasterRCNN": _TWO_STAGES,
    "MaskRCNN": _TWO_STAGES,
    "CascadeRCNN": _TWO_STAGES,
    "RTMDet": f"{_DETECTOR} bbox_head use_syncbn",
    "DETR": f"{_DETECTOR} encoder decoder bbox_head positional_encoding num_queries",
    "DetDataPreprocessor": """mean std pad_size_divisor pad_value pad_mask mask_pad_value pad_seg
        seg_pad_value bgr_to_rgb rgb_to_bgr boxtype2tensor non_blocking batch_augments""",
    "ResNet": _RESNET,
    "ResNeXt": f"{_RESNET} groups base_width",
    "SwinTransformer": """pretrain_img_size in_channels embed_dims patch_size window_size mlp_ratio
        depths num_heads strides out_indices qkv_bias qk_scale patch_norm drop_rate attn_drop_rate
        drop_path_rate use_abs_pos_embed act_cfg norm_cfg with_cp convert_weights frozen_stages""",
    "CSPNeXt": """arch deepen_factor widen_factor out_indices frozen_stages use_depthwise
        expand_ratio spp_kernel_sizes channel_attention norm_cfg act_cfg norm_eval""",
    "FPN": """in_channels out_channels num_outs start_level end_level add_extra_convs
        relu_before_extra_convs no_norm_on_lateral norm_cfg act_cfg""",
    "ChannelMapper": "in_channels out_channels kernel_size norm_cfg act_cfg bias num_outs",
    "CSPNeXtPAFPN": """in_channels out_channels num_csp_blocks use_depthwise expand_ratio norm_cfg
        act_cfg""",
    "RPNHead": f"{_DENSE_HEAD} num_convs",
    "RTMDetInsSepBNHead": f"""{_DENSE_HEAD} share_conv with_objectness norm_cfg act_cfg
        pred_kernel_size num_prototypes dyconv_channels num_dyconvs mask_loss_stride loss_mask
        stacked_convs""",
    "DETRHead": """num_classes embed_dims num_reg_fcs sync_cls_avg_factor loss_cls loss_bbox
        loss_iou train_cfg test_cfg""",
    "StandardRoIHead": _ROI_HEAD,
    "CascadeRoIHead": f"{_ROI_HEAD} num_stages stage_loss_weights",
    "SingleRoIExtractor": "roi_layer out_channels featmap_strides finest_scale",
    "RoIAlign": "output_size sampling_ratio pool_mode aligned use_torchvision",
    "Shared2FCBBoxHead": """in_channels fc_out_channels conv_out_channels roi_feat_size num_classes
        norm_cfg bbox_coder reg_class_agnostic reg_decoded_bbox loss_cls loss_bbox""",
    "FCNMaskHead": """num_convs roi_feat_size in_channels conv_kernel_size conv_out_channels
        num_classes class_agnostic norm_cfg loss_mask""",
    "AnchorGenerator": """strides ratios scales base_sizes scale_major octave_base_scale
        scales_per_octave centers center_offset""",
    "MlvlPointGenerator": "strides offset",
    "DeltaXYWHBBoxCoder": "target_means target_stds clip_border add_ctr_clamp ctr_clamp",
    "DistancePointBBoxCoder": "clip_border",
    "MaxIoUAssigner": """pos_iou_thr neg_iou_thr min_pos_iou gt_max_assign_all ignore_iof_thr
        ignore_wrt_candidates match_low_quality gpu_assign_thr""",
    "DynamicSoftLabelAssigner": "soft_center_radius topk iou_weight",
    "HungarianAssigner": "match_costs",
    "ClassificationCost": "weight",
    "BBoxL1Cost": "weight box_format",
    "IoUCost": "weight iou_mode",
    "RandomSampler": "num pos_fraction neg_pos_ub add_gt_as_proposals",
    # Layers, first weights and NMS
    "BN": _NORM,
    "SyncBN": _NORM,
    "GN": f"{_NORM} num_groups",
    "LN": _NORM,
    "ReLU": "inplace",
    "SiLU": "inplace",
    "GELU": "",
    "Pretrained": "checkpoint prefix",
    "Constant": f"{_INIT} val",
    "Normal": f"{_INIT} mean std",
    "Kaiming": f"{_INIT} a mode nonlinearity distribution",
    "Xavier": f"{_INIT} gain distribution",
    "nms": _NMS,
    "soft_nms": _NMS,
}


def _of(*endings: str) -> str:
    """The fields of all types whose names end so, for a part that has a default type."""
    return " ".join(fields for name, fields in TYPES.items() if name.endswith(endings))


_STAGE = """assigner sampler allowed_border pos_weight debug mask_size nms nms_pre max_per_img
    min_bbox_size score_thr mask_thr_binary"""
_TRAINED = "config checkpoint test_cfg"
_ATTENTION = "embed_dims num_heads dropout batch_first"

# The fields of a dict without a `type`, by the name of the field that holds it.
UNTYPED = {
    "test_cfg": f"""{_STAGE} rpn rcnn windows mask_threshold refine copy_iou size_power
        windows_per_mask window_growth alternatives zoom outlines despeckle object_score
        category_ids refined_nms keep_superpixels input_size min_gain detail_weight min_overlap
        min_object_score max_change {_SUPERPIXELS}""",
    "train_cfg": f"""{_STAGE} rpn rpn_proposal rcnn windows masks
        model_label_weight negatives_per_positive positive_weight""",
    "nms": _NMS,
    "refined_nms": _NMS,
    "tiling": "pipeline scale size overlap relative whole iou_threshold max_per_img batch_size",
    "superpixels": _SUPERPIXELS,
    "assigner": _of("Assigner"),
    "sampler": _of("Sampler"),
    "soam_head": _of("SOAMHead"),
    "window_head": _of("WindowHead"),
    "head": _of("RefinementHead"),
    **{
        f"loss_{name}": _of("Loss")
        for name in ("bbox", "cls", "dice", "foreground", "gain", "mask", "quality")
    },
    "refinement": _TRAINED,
    "proposer": _TRAINED,
    "box_masks": f"{_TRAINED} decoder_score",
    "budgets": "rpn sampfx",
    "network": "blocks norm decoder width channels distance",
    "pretrained": "repo filename revision folder",
    "pad_val": "img seg",
    "rpn": _STAGE,
    "rpn_proposal": _STAGE,
    "rcnn": _STAGE,
    "encoder": "num_layers layer_cfg",
    "decoder": "num_layers layer_cfg return_intermediate",
    "layer_cfg": "self_attn_cfg cross_attn_cfg ffn_cfg",
    "self_attn_cfg": _ATTENTION,
    "cross_attn_cfg": _ATTENTION,
    "ffn_cfg": "embed_dims feedforward_channels num_fcs ffn_drop act_cfg",
    "positional_encoding": "num_feats normalize",
    "test_dataloader": "dataset",
    "dataset": "pipeline",
}

# Fields whose string is the name of a type, and the only values of some others.
_TYPE_FIELDS = "type", "detector", "proposer"
_PATTERNS = {
    "config": r"sampfx::[\w-]+(/[\w-]+)*\.py",
    "default_scope": "mmdet",
    "_scope_": "mmdet",
}


def check_stored(value: Any, path: str) -> None:
    """Refuse the value of a dotted field unless all that it holds is listed."""
    field = path.rpartition(".")[2]
    if field == "type" or (field in _TYPE_FIELDS and isinstance(value, str)):
        if not isinstance(value, str) or value.removeprefix("mmdet.") not in TYPES:
            raise InputError(f"{path}={value!r} is not a type that a stored config may hold")
    elif field in _PATTERNS:
        if not (isinstance(value, str) and re.fullmatch(_PATTERNS[field], value)):
            raise InputError(f"{path}={value!r} names code, which a stored config may not")
    elif isinstance(value, list | tuple):
        for item in value:
            check_stored(item, path)
    elif isinstance(value, Mapping):
        for name, item in value.items():  # first, so that the types are known to be listed
            check_stored(item, f"{path}.{name}")
        listed = _typed_fields(value) if "type" in value else UNTYPED.get(field, "")
        if unknown := sorted(value.keys() - {"type", "_scope_", *listed.split()}):
            raise InputError(f"{path}.{unknown[0]} is not a field that a stored config may hold")


def _typed_fields(config: Any) -> str:
    """Those of a config's type, or of a type's name, and of any detector that it wraps."""
    if isinstance(config, str):
        return TYPES[config.removeprefix("mmdet.")] + " init_cfg"
    named = (config.get(name) for name in _TYPE_FIELDS) if isinstance(config, Mapping) else ()
    return " ".join(map(_typed_fields, named))
