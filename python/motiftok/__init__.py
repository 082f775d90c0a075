"""A DNA motif scanner and tokenizer for CPUs and NVIDIA GPUs.

This module needs only NumPy. `motiftok.torch`, `.hf`, `.ray`, `.msa`, `.train` and `.interpret`
each need the libraries that they join.
"""

from . import _native
from ._encoding import Encoding
from ._errors import DamagedError, DeviceError, Error, InputError, SettingError
from ._motifs import read_motifs
from ._native import DeviceArray
from ._stores import Alignment, Store
from ._tokenizer import Masking, Tokenizer

__version__: str = _native.VERSION
__all__ = [
    "Alignment",
    "DamagedError",
    "DeviceArray",
    "DeviceError",
    "Encoding",
    "Error",
    "InputError",
    "Masking",
    "SettingError",
    "Store",
    "Tokenizer",
    "read_motifs",
]
