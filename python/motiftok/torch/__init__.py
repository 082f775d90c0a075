"""Datasets, a collator and a loader that feed PyTorch with no token cache."""

from ._bases import bases_to_tokens, tokens_to_bases
from ._collator import Collator
from ._datasets import GenomeDataset
from ._loader import Loader
from ._mixture import Mixture
from ._stored import StoreDataset
from ._windows import Window

__all__ = [
    "Collator",
    "GenomeDataset",
    "Loader",
    "Mixture",
    "StoreDataset",
    "Window",
    "bases_to_tokens",
    "tokens_to_bases",
]
