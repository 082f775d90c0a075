"""A DNA motif scanner and tokenizer for CPUs and NVIDIA GPUs.

This module needs only NumPy. `motiftok.torch`, `.hf`, `.ray`, `.msa`, `.train` and `.interpret`
each need the libraries that they join.
"""

from . import _native
from ._calls import Outcome
from ._encoding import Encoding
from ._errors import DamagedError, DeviceError, Error, InputError, SettingError
from ._files import Enrichment, HitMatrix
from ._jobs import convert_alignment, make_corpus, train_bpe
from ._motifs import Matrix, read_motifs
from ._native import DeviceArray
from ._stores import Alignment, Store
from ._table import Table
from ._tokenizer import Masking, Tokenizer

__version__: str = _native.VERSION
__all__ = [
    "Alignment",
    "DamagedError",
    "DeviceArray",
    "DeviceError",
    "Encoding",
    "Enrichment",
    "Error",
    "HitMatrix",
    "InputError",
    "Masking",
    "Matrix",
    "Outcome",
    "SettingError",
    "Store",
    "Table",
    "Tokenizer",
    "convert_alignment",
    "make_corpus",
    "read_motifs",
    "train_bpe",
]
