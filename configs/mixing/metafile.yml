Collections:
  - Name: mixing
    README: configs/mixing/README.md

Models:
  - Name: sampfx-refiner
    In Collection: mixing
    Config: configs/mixing/sampfx-refiner.py
    Weights: sampfx/weights/sampfx-refiner.safetensors
    Results:
      - Task: Mask Refinement
        Dataset: LVIS subset, with max_change=1
        Metrics:
          IoU from 6x6 masks: 0.872
          IoU from exact masks: 0.996
  - Name: attentionmask_swin-t_fpn_1x_coco
    In Collection: mixing
    Config: configs/mixing/attentionmask_swin-t_fpn_1x_coco.py
  - Name: cascade-rcnn_r50_fpn_attentionmask_1x_coco
    In Collection: mixing
    Config: configs/mixing/cascade-rcnn_r50_fpn_attentionmask_1x_coco.py
  - Name: detr_r50_refined_coco
    In Collection: mixing
    Config: configs/mixing/detr_r50_refined_coco.py
  - Name: fast-rcnn_r50_fpn_exported_1x_coco
    In Collection: mixing
    Config: configs/mixing/fast-rcnn_r50_fpn_exported_1x_coco.py
  - Name: faster-rcnn_r50_fpn_attentionmask_1x_coco
    In Collection: mixing
    Config: configs/mixing/faster-rcnn_r50_fpn_attentionmask_1x_coco.py
  - Name: faster-rcnn_r50_fpn_mixed_1x_coco
    In Collection: mixing
    Config: configs/mixing/faster-rcnn_r50_fpn_mixed_1x_coco.py
  - Name: mask-rcnn_r50_fpn_attentionmask_1x_coco
    In Collection: mixing
    Config: configs/mixing/mask-rcnn_r50_fpn_attentionmask_1x_coco.py
  - Name: mask-rcnn_r50_fpn_joint-refinement_1x_coco
    In Collection: mixing
    Config: configs/mixing/mask-rcnn_r50_fpn_joint-refinement_1x_coco.py
  - Name: mask-rcnn_r50_fpn_refined_1x_coco
    In Collection: mixing
    Config: configs/mixing/mask-rcnn_r50_fpn_refined_1x_coco.py
  - Name: rtmdet-ins_tiny_joint-refinement_300e_coco
    In Collection: mixing
    Config: configs/mixing/rtmdet-ins_tiny_joint-refinement_300e_coco.py
  - Name: rtmdet-ins_tiny_refined_300e_coco
    In Collection: mixing
    Config: configs/mixing/rtmdet-ins_tiny_refined_300e_coco.py
