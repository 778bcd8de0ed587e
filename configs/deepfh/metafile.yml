Collections:
  - Name: DeepFH
    README: configs/deepfh/README.md

Models:
  - Name: deepfh-tiny
    In Collection: DeepFH
    Config: configs/deepfh/deepfh-tiny_7k_coco-subset-bsds.py
    Weights: sampfx/weights/deepfh-tiny.safetensors
    Results:
      - Task: Superpixels
        Dataset: BSDS500, 50 test images
        Metrics: {BR@1000: 0.901, UE@1000: 0.0760}
      - Task: Superpixels
        Dataset: LVIS, 128 images
        Metrics: {BR@1000: 0.973, UE@1000: 0.0207}
  - Name: deepfh_8e_lvis
    In Collection: DeepFH
    Config: configs/deepfh/deepfh_8e_lvis.py
  - Name: deepfh_r18_8e_lvis
    In Collection: DeepFH
    Config: configs/deepfh/deepfh_r18_8e_lvis.py
  - Name: deepfh_r34_8e_lvis
    In Collection: DeepFH
    Config: configs/deepfh/deepfh_r34_8e_lvis.py
  - Name: deepfh_stepwise_8e_lvis
    In Collection: DeepFH
    Config: configs/deepfh/deepfh_stepwise_8e_lvis.py
  - Name: deepfh_euclidean_8e_lvis
    In Collection: DeepFH
    Config: configs/deepfh/deepfh_euclidean_8e_lvis.py
  - Name: deepfh_20k_bsds
    In Collection: DeepFH
    Config: configs/deepfh/deepfh_20k_bsds.py
  - Name: deepfh_8e_lvis_one-core
    In Collection: DeepFH
    Config: configs/deepfh/deepfh_8e_lvis_one-core.py
