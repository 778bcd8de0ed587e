Collections:
  - Name: AttentionMask
    README: configs/attentionmask/README.md

Models:
  - Name: attentionmask_r34_16-192_17e_coco
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r34_16-192_17e_coco.py
  - Name: attentionmask_r34_8-128_17e_coco
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r34_8-128_17e_coco.py
  - Name: attentionmask_r34_8-128_17e_lvis
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r34_8-128_17e_lvis.py
  - Name: attentionmask_r34_8-192_17e_coco
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r34_8-192_17e_coco.py
  - Name: attentionmask_r34_five-levels_17e_coco
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r34_five-levels_17e_coco.py
  - Name: attentionmask_r50_16-192_17e_coco
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r50_16-192_17e_coco.py
  - Name: attentionmask_r50_8-128_17e_coco
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r50_8-128_17e_coco.py
  - Name: attentionmask_r50_8-128_17e_lvis
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r50_8-128_17e_lvis.py
  - Name: attentionmask_r50_8-192_17e_coco
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r50_8-192_17e_coco.py
  - Name: attentionmask_r50_five-levels_17e_coco
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r50_five-levels_17e_coco.py
  - Name: fastmask_r50_17e_coco
    In Collection: AttentionMask
    Config: configs/attentionmask/fastmask_r50_17e_coco.py
  - Name: fastmask_r50_17e_lvis
    In Collection: AttentionMask
    Config: configs/attentionmask/fastmask_r50_17e_lvis.py
  - Name: attentionmask-r34_coarse_coco-subset
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask-r34_coarse_coco-subset.py
  - Name: attentionmask-r34_coarse_photographs
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask-r34_coarse_photographs.py
  - Name: attentionmask_r50_8-128_17e_coco_one-core
    In Collection: AttentionMask
    Config: configs/attentionmask/attentionmask_r50_8-128_17e_coco_one-core.py
