"""The tokenizer, and masking."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._calls import Path, as_path, is_path, listed, listed_names, native_keywords, warn
from ._encoding import Encoding
from ._errors import InputError, SettingError
from ._files import FileCalls
from ._letters import (
    Letters,
    as_batch,
    as_letters,
    as_named_batch,
    base_labels,
    by_base,
    refuse_mapping,
)
from ._motifs import Motifs, NativeMatrix, empty_list, split_motifs
from ._table import Table, columns_of

PAD, UNK, CLS, SEP, MASK = range(5)
IGNORED = -100
_DLPACK_CUDA = 2
# The file that holds a tokenizer in a folder from `save`, and in one from `save_pretrained`.
SAVED_FILE = "tokenizer.bin"
PRETRAINED_FILE = "motiftok.bin"


@dataclass(frozen=True)
class Masking:
    """Chooses tiles of bases, each with this `probability`, and hides them from a model.

    With `predict="bases"`, the default, the sequence is tokenized as if the chosen bases were unknown.
    Each is then one [MASK], whose label is the base's id. So the input depends on the visible bases
    alone, and every tokenizer's loss is over the same bases. Each sequence draws the length of its
    tiles from 1 to 10, unless `tile` fixes it.

    `predict="tokens"` is the paper's masking. It masks every token whose span holds a chosen base, in
    tiles of 10, which gives some of the bases away. `keep` and `randomize` are BERT's shares of masked
    tokens that show their own id or a random one. A share above 0 selects "tokens".
    """

    tile: int | None = None
    probability: float = 0.15
    keep: float = 0.0
    randomize: float = 0.0
    seed: int = 0
    predict: str | None = None

    def __post_init__(self) -> None:
        if self.predict is None:
            predict = "tokens" if self.keep or self.randomize else "bases"
            object.__setattr__(self, "predict", predict)

    def chosen(self, bases: int, *, epoch: int = 0, index: int = 0) -> NDArray[np.bool_]:
        """Which bases of the sequence with this index are chosen, for any tokenizer and device."""
        return _native.chosen(self, bases, epoch, index)


class _Request(NamedTuple):
    max_length: int | None
    truncation: bool
    pad_to_max_length: bool
    special_tokens: bool
    masking: Masking | None
    epoch: int
    indices: list[int]
    pad_to_multiple_of: int | None = None
    hidden: list[bytes] | None = None
    details: bool = False
    repeat_weight: float | None = None
    drops_labels: bool = False
    spans: bool = True


def _check(request: _Request) -> None:
    if request.max_length is not None and request.max_length < 0:
        raise InputError("max_length cannot be negative")
    if request.pad_to_multiple_of is not None and request.pad_to_multiple_of < 1:
        raise SettingError("pad_to_multiple_of must be at least 1")


def _hidden_bytes(row: Any) -> bytes:
    """Integers are refused, since a list of positions could pass for one of zeros and ones."""
    array = np.asarray(row)
    if array.ndim != 1 or (array.dtype != bool and array.size):
        raise TypeError(
            "hidden= takes an array of booleans for each sequence, "
            f"not one of {array.dtype} with the shape {array.shape}"
        )
    return array.tobytes()


def split_recipe(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], list[NativeMatrix]]:
    """All of a tokenizer's keywords as the library takes them, and apart the matrices from memory."""
    recipe = dict(keywords)
    recipe["motifs"], matrices = split_motifs(recipe["motifs"], recipe["matrix_rows"])
    if recipe["select"] is not None:
        recipe["select"] = listed_names("select", recipe["select"], numbers=False)
        if not any(recipe["select"]):
            raise empty_list("select")
    words = recipe["consensus"]
    if isinstance(words, Mapping):
        words = [f"{name}={word}" for name, word in words.items()]
    if words is not None:
        recipe["consensus"] = listed_names("consensus", words, numbers=False)
        if not recipe["consensus"]:
            raise empty_list("consensus")
    background = recipe["background"]
    expected = "background= takes a path or the shares of A, C, G and T"
    refuse_mapping(background, expected)
    if is_path(background):
        recipe["background"] = os.fsdecode(background)
    elif background is not None:
        shares = listed(by_base(background) if base_labels(background, "index") else background)
        try:
            recipe["background"] = ",".join(str(float(share)) for share in shares)
        except TypeError:
            raise TypeError(f"{expected}, not {type(background).__name__}") from None
    recipe["device"] = str(recipe["device"])
    return recipe, matrices


def _on_host(values: Any) -> NDArray[Any]:
    return np.asarray(values.cpu() if hasattr(values, "cpu") else values)


def _on_its_gpu(tensor: Any) -> AbstractContextManager[Any]:
    """PyTorch lends a tensor only while its GPU is the current one."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(tensor, torch.Tensor):
        return nullcontext()
    context: AbstractContextManager[Any] = torch.cuda.device(tensor.device)
    return context


class Tokenizer(FileCalls):
    """Turns DNA into tokens. The keywords are the flags of `motiftok tokenize`.

    `motifs` takes files, the matrices that `read_motifs` gives, or a dict of names and arrays, each
    with a row of A, C, G and T for each position. A sequence is text, a `Bio.Seq` or a one-hot array.

    Make one and keep it. Threads may share it, and it survives pickling and forks.

    CUDA is not started before the first use. Then `device="auto"` and `"cuda"` open one GPU: that of the
    `Loader` or of the windows, or else the current one, or else that of torchrun's `LOCAL_RANK`.
    """

    def __init__(
        self,
        *,
        variant: str | None = None,
        motifs: Motifs | None = None,
        consensus: str | Sequence[str] | Mapping[str, str] | None = None,
        select: str | Sequence[str] | None = None,
        groups: Path | None = None,
        matrix_rows: str | None = None,
        preset: str | None = None,
        alpha: float | None = None,
        relative_score: float | None = None,
        background: Path | Sequence[float] | None = None,
        trim: float | None = None,
        pseudocount: float | None = None,
        strand: str | None = None,
        short_motifs: str | None = None,
        mode: str | None = None,
        fallback: str | None = None,
        k: int | None = None,
        bpe: Path | None = None,
        motif_layer: str | None = None,
        seed: int | None = None,
        device: object = "auto",
        threads: int | None = None,
    ) -> None:
        keywords = {name: value for name, value in locals().items() if name != "self"}
        recipe, matrices = split_recipe(keywords)
        native = _native.Tokenizer(matrices, str(device), threads, native_keywords(recipe))
        self._start(native, device, threads)
        warn(native.motif_warnings(), stacklevel=2)

    def _start(self, native: _native.Tokenizer, device: object, threads: int | None) -> "Tokenizer":
        self._native = native
        self._running = str(device), threads
        native.start_without_cuda()
        return self

    @classmethod
    def load(
        cls, path: Path, *, device: object = "auto", threads: int | None = None
    ) -> "Tokenizer":
        """Loads what `save`, `motiftok build` or `MotifTokenizer.save_pretrained` wrote."""
        path = as_path("path", path)
        pretrained = os.path.join(path, PRETRAINED_FILE)
        if os.path.exists(pretrained) and not os.path.exists(os.path.join(path, SAVED_FILE)):
            path = pretrained
        return cls.__new__(cls)._start(
            _native.Tokenizer.load(path, str(device), threads), device, threads
        )

    def save(self, path: Path, *, force: bool = False) -> None:
        """Saves the tokenizer in a folder. With `force`, that may hold an earlier one."""
        self._native.save(as_path("path", path), force)

    def to(self, device: object, *, threads: int | None = None) -> "Tokenizer":
        """The same tokenizer on another device."""
        copy = self.__new__(type(self))
        return copy._start(self._native.on(str(device), threads), device, threads)

    def __getstate__(self) -> tuple[Any, ...]:
        return self._native.to_bytes(), *self._running, self._native.files()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        # The engine starts at its first use, so a worker that never tokenizes opens no GPU.
        self._native = _native.Tokenizer.from_bytes(*state)
        self._running = state[1], state[2]

    def __repr__(self) -> str:
        return f"<motiftok.Tokenizer of {len(self.vocabulary)} tokens, on {self._running[0]}>"

    @cached_property
    def vocabulary(self) -> list[str]:
        """The tokens, by id."""
        return self._native.vocabulary()[0]

    @cached_property
    def first_motif_id(self) -> int:
        """Ids from here on are motif tokens."""
        return self._native.vocabulary()[1]

    @cached_property
    def hash(self) -> str:
        """Equal for tokenizers that are the same, however they were made. Stores record it."""
        return self._native.hash()

    @property
    def engine(self) -> str:
        """The engine's name, and the hardware that it uses."""
        return self._native.engine_name()

    @property
    def warnings(self) -> list[str]:
        """Motifs that never match, renamed accessions, and why a GPU is not used."""
        return self._native.warnings()

    def describe(self) -> dict[str, Any]:
        """The settings, and what became of each matrix, as `motiftok inspect --json` prints them."""
        description: dict[str, Any] = json.loads(self._native.describe())
        return description

    def encode(self, sequence: Letters) -> Encoding:
        """Tokenizes one sequence. Case is ignored, and white space is skipped."""
        return self._one(sequence, scan=False)

    def encode_batch(self, sequences: Iterable[Letters]) -> list[Encoding]:
        """Tokenizes each sequence. Short ones go much faster together than one by one."""
        return list(map(Encoding, self._native.run(as_batch(sequences), False)))

    def decode(self, ids: Any, *, consensus: bool = False, strands: Any = None) -> str:
        """The DNA that one sequence's ids spell. [UNK] and [MASK] give N, and padding nothing.

        A TF token does not say which bases it matched, and is an `InputError`. But in overlap mode it
        stands for its first base alone, which an earlier piece often spells. With `consensus`, the
        bases are guessed: they are the best word of the TF's first matrix that can match, on the
        forward strand unless `strands` has -1 for the token.
        """
        numbers = _on_host(ids)
        if numbers.ndim != 1 or (numbers.dtype.kind not in "iu" and numbers.size):
            raise TypeError("decode takes the ids of one sequence, as integers")
        size = len(self.vocabulary)
        if len(wrong := numbers[(numbers < 0) | (numbers >= size)]):
            raise InputError(f"there is no id {wrong[0]} among the {size} tokens")
        if strands is not None and not consensus:
            raise SettingError("strands= has no effect without consensus=True")
        reverse = np.zeros(len(numbers), bool) if strands is None else _on_host(strands) < 0
        if reverse.shape != numbers.shape:
            raise SettingError("strands= needs one value for each id")
        return self._native.decode(numbers.astype(np.uint32), reverse if consensus else None)

    def scan(self, sequence: Letters) -> Encoding:
        """Every hit, in the order of the starts, and best first within a start."""
        return self._one(sequence, scan=True)

    def scan_batch(self, sequences: Iterable[Letters]) -> list[Encoding]:
        """Every hit of each sequence."""
        return list(map(Encoding, self._native.run(as_batch(sequences), True)))

    def scan_table(self, sequences: Iterable[Letters] | Mapping[str, Letters]) -> Table:
        """Every hit of each sequence, as one table.

        Its column `sequence` has a dict's keys, a pandas Series' index, or the ids of
        SeqRecords. Otherwise it has each sequence's place, from 0.
        """
        batch, names = as_named_batch(sequences)
        hits = self._native.run(batch, True)
        if isinstance(names, list):
            return Table(columns_of(_native.table_of(hits, names)[0]))
        columns = columns_of(_native.table_of(hits, [""] * len(hits))[0])
        columns["sequence"] = np.repeat(names, np.fromiter(map(len, hits), np.int64))
        return Table(columns)

    def encode_padded(
        self,
        windows: Any,
        *,
        max_length: int | None = None,
        truncation: bool = False,
        pad_to_max_length: bool = False,
        pad_to_multiple_of: int | None = None,
        special_tokens: bool = True,
        masking: Masking | None = None,
        hidden: Iterable[Any] | None = None,
        epoch: int = 0,
        indices: Iterable[int] | None = None,
        details: bool = False,
        repeat_weight: float | None = None,
    ) -> dict[str, Any]:
        """Gives int64 `input_ids`, `attention_mask`, `spans` and, with `masking` or `hidden`, `labels`.

        They are NumPy arrays, or `DeviceArray`s if the tokenizer's device is "cuda" or "cuda:N" or the
        windows are on a GPU; `torch.from_dlpack` takes either. `windows` is a list of sequences, or a
        uint8 tensor of letters, whose rows may end in zeros. `max_length` counts [CLS] and [SEP]. A
        window's masks depend on the epoch and its index, which by default is its row.

        `hidden` has a boolean for each base of each window, on the host. Those bases are masked as
        `Masking()` masks its own.

        `details` adds each token's int8 `strands` and float32 `scores`, and in overlap mode the
        `base_ids` at each position. A masked token has 0, 0 and [MASK] there. `repeat_weight` adds a
        float32 `loss_weight`: that weight where a token's first base is in lower case, and else 1.
        """
        on_host = (
            not hasattr(windows, "__dlpack_device__")
            or windows.__dlpack_device__()[0] != _DLPACK_CUDA
        )
        if on_host:
            windows = as_batch(windows)
        rows = range(len(windows) if on_host else windows.shape[0]) if indices is None else indices
        request = _Request(
            max_length,
            truncation,
            pad_to_max_length,
            special_tokens,
            masking,
            epoch,
            list(map(int, rows)),
            pad_to_multiple_of,
            None if hidden is None else list(map(_hidden_bytes, hidden)),
            details,
            repeat_weight,
        )
        if on_host:
            return self._padded(windows, request, for_torch=False)
        _check(request)
        with _on_its_gpu(windows):
            return self._native.padded_from_device(windows, windows.__dlpack_device__()[1], request)

    def _one(self, sequence: Letters, *, scan: bool) -> Encoding:
        """Skips the checks of a batch, which are a good share of the time for a short sequence."""
        return Encoding(self._native.run([as_letters(sequence)], scan)[0])

    def _padded(
        self, windows: Sequence[str | bytes], request: _Request, *, for_torch: bool
    ) -> dict[str, Any]:
        """With `for_torch`, results on a GPU go into tensors that PyTorch allocates."""
        _check(request)
        return self._native.padded(windows, request, for_torch)
