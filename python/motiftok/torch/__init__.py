"""Datasets, a collator and a loader that feed PyTorch with no token cache."""

from ._collator import Collator
from ._datasets import GenomeDataset, StoreDataset, Window
from ._loader import Loader

__all__ = ["Collator", "GenomeDataset", "Loader", "StoreDataset", "Window"]
