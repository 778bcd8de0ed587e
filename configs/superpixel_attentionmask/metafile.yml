Collections:
  - Name: SuperpixelAttentionMask
    README: configs/superpixel_attentionmask/README.md

Models:
  - Name: attentionmask-r34
    In Collection: SuperpixelAttentionMask
    Config: configs/superpixel_attentionmask/attentionmask-r34.py
    Weights: sampfx/weights/attentionmask-r34.safetensors
    Results:
      - Task: Object Proposal
        Dataset: LVIS subset
        Metrics:
          mask AR@10: 0.108
          mask AR@100: 0.261
          mask AR@1000: 0.357
  - Name: superpixel-attentionmask_r34_fh_15e_coco-subset
    In Collection: SuperpixelAttentionMask
    Config: configs/superpixel_attentionmask/superpixel-attentionmask_r34_fh_15e_coco-subset.py
  - Name: superpixel-attentionmask_r34_fh_15e_coco
    In Collection: SuperpixelAttentionMask
    Config: configs/superpixel_attentionmask/superpixel-attentionmask_r34_fh_15e_coco.py
  - Name: superpixel-attentionmask_r34_fh_15e_lvis
    In Collection: SuperpixelAttentionMask
    Config: configs/superpixel_attentionmask/superpixel-attentionmask_r34_fh_15e_lvis.py
  - Name: superpixel-attentionmask_r34_fh_ten-images
    In Collection: SuperpixelAttentionMask
    Config: configs/superpixel_attentionmask/superpixel-attentionmask_r34_fh_ten-images.py
  - Name: superpixel-attentionmask_r34_deepfh_15e_lvis
    In Collection: SuperpixelAttentionMask
    Config: configs/superpixel_attentionmask/superpixel-attentionmask_r34_deepfh_15e_lvis.py
  - Name: superpixel-attentionmask_r34_ea-etps_15e_lvis
    In Collection: SuperpixelAttentionMask
    Config: configs/superpixel_attentionmask/superpixel-attentionmask_r34_ea-etps_15e_lvis.py
  - Name: superpixel-attentionmask_r34_fh_15e_coco_one-core
    In Collection: SuperpixelAttentionMask
    Config: configs/superpixel_attentionmask/superpixel-attentionmask_r34_fh_15e_coco_one-core.py
  - Name: superpixel-attentionmask_r34_papers-deepfh_15e_lvis
    In Collection: SuperpixelAttentionMask
    Config: configs/superpixel_attentionmask/superpixel-attentionmask_r34_papers-deepfh_15e_lvis.py
