"""Datasets and transforms, registered in mmdet's registries."""

from sampfx.datasets.boundary_crop import RandomBoundaryCrop
from sampfx.datasets.collages import CollageDataset
from sampfx.datasets.loading import LoadImageFromFile, LoadObjects
from sampfx.datasets.proposal_dataset import ProposalDataset
from sampfx.datasets.random_tile import RandomTile
from sampfx.datasets.repeatable import Repeatable
from sampfx.datasets.segmentations import LoadSegmentation, SegmentationDataset
from sampfx.datasets.shapes import ShapesDataset
from sampfx.datasets.superpixel_maps import AddSuperpixels

__all__ = [
    "AddSuperpixels",
    "CollageDataset",
    "LoadImageFromFile",
    "LoadObjects",
    "LoadSegmentation",
    "ProposalDataset",
    "RandomBoundaryCrop",
    "RandomTile",
    "Repeatable",
    "SegmentationDataset",
    "ShapesDataset",
]
