Collections:
  - Name: Ablations
    README: configs/ablations/README.md

Models:
  - Name: alpha_1_alpha-000
    In Collection: Ablations
    Config: configs/ablations/alpha/1_alpha-000.py
  - Name: alpha_2_alpha-010
    In Collection: Ablations
    Config: configs/ablations/alpha/2_alpha-010.py
  - Name: alpha_3_alpha-020
    In Collection: Ablations
    Config: configs/ablations/alpha/3_alpha-020.py
  - Name: alpha_4_alpha-030
    In Collection: Ablations
    Config: configs/ablations/alpha/4_alpha-030.py
  - Name: alpha_5_alpha-040
    In Collection: Ablations
    Config: configs/ablations/alpha/5_alpha-040.py
  - Name: alpha_6_alpha-060
    In Collection: Ablations
    Config: configs/ablations/alpha/6_alpha-060.py
  - Name: alpha_7_alpha-080
    In Collection: Ablations
    Config: configs/ablations/alpha/7_alpha-080.py
  - Name: alpha_8_alpha-100
    In Collection: Ablations
    Config: configs/ablations/alpha/8_alpha-100.py
  - Name: article7_1_deepfh
    In Collection: Ablations
    Config: configs/ablations/article7/1_deepfh.py
  - Name: article7_2_deepfh-half
    In Collection: Ablations
    Config: configs/ablations/article7/2_deepfh-half.py
  - Name: article7_3_deepfh-true-edges
    In Collection: Ablations
    Config: configs/ablations/article7/3_deepfh-true-edges.py
  - Name: article7_4_deepfh-half-true-edges
    In Collection: Ablations
    Config: configs/ablations/article7/4_deepfh-half-true-edges.py
  - Name: table4_1_1_128
    In Collection: Ablations
    Config: configs/ablations/table4_1/1_128.py
  - Name: table4_1_2_no-hidden-layer
    In Collection: Ablations
    Config: configs/ablations/table4_1/2_no-hidden-layer.py
  - Name: table4_1_3_128-128
    In Collection: Ablations
    Config: configs/ablations/table4_1/3_128-128.py
  - Name: table4_1_4_256
    In Collection: Ablations
    Config: configs/ablations/table4_1/4_256.py
  - Name: table4_1_5_one-for-all-levels
    In Collection: Ablations
    Config: configs/ablations/table4_1/5_one-for-all-levels.py
  - Name: table4_2_1_split
    In Collection: Ablations
    Config: configs/ablations/table4_2/1_split.py
  - Name: table4_2_2_dilated
    In Collection: Ablations
    Config: configs/ablations/table4_2/2_dilated.py
  - Name: table4_2_3_reverse-connection
    In Collection: Ablations
    Config: configs/ablations/table4_2/3_reverse-connection.py
  - Name: table4_4_1_negative-mining
    In Collection: Ablations
    Config: configs/ablations/table4_4/1_negative-mining.py
  - Name: table4_4_2_no-balancing
    In Collection: Ablations
    Config: configs/ablations/table4_4/2_no-balancing.py
  - Name: table4_4_3_class-weighting
    In Collection: Ablations
    Config: configs/ablations/table4_4/3_class-weighting.py
  - Name: table4_5_1_16-192
    In Collection: Ablations
    Config: configs/ablations/table4_5/1_16-192.py
  - Name: table4_5_2_fastmask
    In Collection: Ablations
    Config: configs/ablations/table4_5/2_fastmask.py
  - Name: table4_5_3_8-192
    In Collection: Ablations
    Config: configs/ablations/table4_5/3_8-192.py
  - Name: table5_10_1_none
    In Collection: Ablations
    Config: configs/ablations/table5_10/1_none.py
  - Name: table5_10_2_bilateral
    In Collection: Ablations
    Config: configs/ablations/table5_10/2_bilateral.py
  - Name: table5_10_3_opening
    In Collection: Ablations
    Config: configs/ablations/table5_10/3_opening.py
  - Name: table5_10_4_closing
    In Collection: Ablations
    Config: configs/ablations/table5_10/4_closing.py
  - Name: table5_10_5_nms
    In Collection: Ablations
    Config: configs/ablations/table5_10/5_nms.py
  - Name: table5_10_6_all-on-pixels
    In Collection: Ablations
    Config: configs/ablations/table5_10/6_all-on-pixels.py
  - Name: table5_2_1_conv2
    In Collection: Ablations
    Config: configs/ablations/table5_2/1_conv2.py
  - Name: table5_2_2_conv1
    In Collection: Ablations
    Config: configs/ablations/table5_2/2_conv1.py
  - Name: table5_2_3_conv3
    In Collection: Ablations
    Config: configs/ablations/table5_2/3_conv3.py
  - Name: table5_2_4_conv4
    In Collection: Ablations
    Config: configs/ablations/table5_2/4_conv4.py
  - Name: table5_3_1_concatenation
    In Collection: Ablations
    Config: configs/ablations/table5_3/1_concatenation.py
  - Name: table5_3_2_weighting
    In Collection: Ablations
    Config: configs/ablations/table5_3/2_weighting.py
  - Name: table5_4_1_256-256-256
    In Collection: Ablations
    Config: configs/ablations/table5_4/1_256-256-256.py
  - Name: table5_4_2_128-128-128
    In Collection: Ablations
    Config: configs/ablations/table5_4/2_128-128-128.py
  - Name: table5_4_3_256-256
    In Collection: Ablations
    Config: configs/ablations/table5_4/3_256-256.py
  - Name: table5_4_4_256-256-256-256
    In Collection: Ablations
    Config: configs/ablations/table5_4/4_256-256-256-256.py
  - Name: table5_4_5_512-512-512
    In Collection: Ablations
    Config: configs/ablations/table5_4/5_512-512-512.py
  - Name: table5_8_1_fh
    In Collection: Ablations
    Config: configs/ablations/table5_8/1_fh.py
  - Name: table5_8_2_fh-half
    In Collection: Ablations
    Config: configs/ablations/table5_8/2_fh-half.py
  - Name: table5_8_3_fh-true-edges
    In Collection: Ablations
    Config: configs/ablations/table5_8/3_fh-true-edges.py
  - Name: table5_8_4_fh-half-true-edges
    In Collection: Ablations
    Config: configs/ablations/table5_8/4_fh-half-true-edges.py
  - Name: table5_9_1_fh
    In Collection: Ablations
    Config: configs/ablations/table5_9/1_fh.py
  - Name: table5_9_2_etps
    In Collection: Ablations
    Config: configs/ablations/table5_9/2_etps.py
  - Name: table5_9_3_watershed
    In Collection: Ablations
    Config: configs/ablations/table5_9/3_watershed.py
  - Name: table5_9_4_ers
    In Collection: Ablations
    Config: configs/ablations/table5_9/4_ers.py
  - Name: table5_9_5_slic
    In Collection: Ablations
    Config: configs/ablations/table5_9/5_slic.py
  - Name: table5_9_6_nc
    In Collection: Ablations
    Config: configs/ablations/table5_9/6_nc.py
  - Name: table5_9_7_seeds
    In Collection: Ablations
    Config: configs/ablations/table5_9/7_seeds.py
  - Name: table6_2_1_fh
    In Collection: Ablations
    Config: configs/ablations/table6_2/1_fh.py
  - Name: table6_2_2_ea-etps
    In Collection: Ablations
    Config: configs/ablations/table6_2/2_ea-etps.py
  - Name: table6_2_3_etps
    In Collection: Ablations
    Config: configs/ablations/table6_2/3_etps.py
  - Name: table7_1_1_one-block
    In Collection: Ablations
    Config: configs/ablations/table7_1/1_one-block.py
  - Name: table7_1_2_r18
    In Collection: Ablations
    Config: configs/ablations/table7_1/2_r18.py
  - Name: table7_1_3_r34
    In Collection: Ablations
    Config: configs/ablations/table7_1/3_r34.py
  - Name: table7_1_4_stepwise
    In Collection: Ablations
    Config: configs/ablations/table7_1/4_stepwise.py
  - Name: table7_2_1_cosine
    In Collection: Ablations
    Config: configs/ablations/table7_2/1_cosine.py
  - Name: table7_2_2_euclidean
    In Collection: Ablations
    Config: configs/ablations/table7_2/2_euclidean.py
  - Name: table7_3_1_fh
    In Collection: Ablations
    Config: configs/ablations/table7_3/1_fh.py
  - Name: table7_3_2_deepfh
    In Collection: Ablations
    Config: configs/ablations/table7_3/2_deepfh.py
  - Name: table7_3_3_ssn
    In Collection: Ablations
    Config: configs/ablations/table7_3/3_ssn.py
  - Name: table7_3_4_seal
    In Collection: Ablations
    Config: configs/ablations/table7_3/4_seal.py
  - Name: table7_3_5_spxfcn
    In Collection: Ablations
    Config: configs/ablations/table7_3/5_spxfcn.py
  - Name: table7_3_6_lns
    In Collection: Ablations
    Config: configs/ablations/table7_3/6_lns.py
  - Name: table7_3_7_ea-etps
    In Collection: Ablations
    Config: configs/ablations/table7_3/7_ea-etps.py
  - Name: table7_3_8_etps
    In Collection: Ablations
    Config: configs/ablations/table7_3/8_etps.py
  - Name: table7_6_1_fh
    In Collection: Ablations
    Config: configs/ablations/table7_6/1_fh.py
  - Name: table7_6_2_deepfh
    In Collection: Ablations
    Config: configs/ablations/table7_6/2_deepfh.py
  - Name: table7_6_3_ssn
    In Collection: Ablations
    Config: configs/ablations/table7_6/3_ssn.py
  - Name: table7_6_4_seal
    In Collection: Ablations
    Config: configs/ablations/table7_6/4_seal.py
  - Name: table7_6_5_spxfcn
    In Collection: Ablations
    Config: configs/ablations/table7_6/5_spxfcn.py
  - Name: table7_6_6_lns
    In Collection: Ablations
    Config: configs/ablations/table7_6/6_lns.py
  - Name: table7_6_7_ea-etps
    In Collection: Ablations
    Config: configs/ablations/table7_6/7_ea-etps.py
  - Name: table7_6_8_etps
    In Collection: Ablations
    Config: configs/ablations/table7_6/8_etps.py
