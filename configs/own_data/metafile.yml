Collections:
  - Name: Own data
    README: configs/own_data/README.md

Models:
  - Name: sampfx-tiny_finetune
    In Collection: Own data
    Config: configs/own_data/sampfx-tiny_finetune.py
  - Name: sampfx-tiny_finetune_one-core
    In Collection: Own data
    Config: configs/own_data/sampfx-tiny_finetune_one-core.py
