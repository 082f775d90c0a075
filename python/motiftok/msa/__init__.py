"""GPN-MSA's alignment features for PyTorch, for single bases and for motif tokens."""

from ._features import AlignmentCollator, AlignmentDataset, features
from ._model import GPNEmbedding, GPNForMaskedLM, gpn_config

__all__ = [
    "AlignmentCollator",
    "AlignmentDataset",
    "GPNEmbedding",
    "GPNForMaskedLM",
    "features",
    "gpn_config",
]
