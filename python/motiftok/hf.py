"""A tokenizer for transformers 5."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoTokenizer, BatchEncoding, PreTrainedConfig, PythonBackend

from . import _native
from ._errors import SettingError
from ._tokenizer import Tokenizer

__all__ = ["MotifTokenizer"]

_MODEL = "motiftok.bin"
_MODULE = "tokenization_motiftok"
_DEFAULTS = {f"{name}_token": f"[{name.upper()}]" for name in ["pad", "unk", "cls", "sep", "mask"]}


class MotifTokenizer(PythonBackend):
    """Wraps a `motiftok.Tokenizer`, by default the one with default settings, on the CPU.

    TF tokens are ordinary tokens. Offsets are places in the text, and in overlap mode they overlap.
    """

    vocab_files_names = {"vocab_file": _MODEL}
    model_input_names = ["input_ids", "attention_mask"]
    # This lets AutoTokenizer find the class, and keeps it from guessing another without motiftok.
    _auto_map = {"AutoTokenizer": [f"{_MODULE}.MotifTokenizer", None]}

    def __init__(self, tokenizer: Tokenizer | None = None, **options: Any) -> None:
        if "vocab_file" in options:
            if (path := options.pop("vocab_file")) is None:
                raise FileNotFoundError(f"{options.get('name_or_path')} has no {_MODEL}")
            tokenizer = Tokenizer.load(path, device=options.pop("device", "cpu"))
        self.motiftok: Tokenizer = tokenizer or Tokenizer(device="cpu")
        self._ids = {token: id for id, token in enumerate(self.motiftok.vocabulary)}
        super().__init__(**_DEFAULTS | options | {"special_tokens_pattern": "cls_sep"})

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = "AutoTokenizer") -> None:
        """Does nothing: a saved tokenizer imports this class, and needs no copy of its source."""

    @property
    def vocab_size(self) -> int:
        return len(self._ids)

    def get_vocab(self) -> dict[str, int]:
        return {**self._ids, **self.added_tokens_encoder}

    def _tokenize(self, text: str, **options: Any) -> list[str]:
        return self.motiftok.encode(text).tokens

    def _convert_token_to_id(self, token: str) -> int:
        return self._ids.get(token, self._ids["[UNK]"])

    def _convert_id_to_token(self, index: int) -> str:
        return self.motiftok.vocabulary[index]

    def save_vocabulary(
        self, save_directory: str, filename_prefix: str | None = None
    ) -> tuple[str, ...]:
        model = Path(save_directory, f"{filename_prefix}-{_MODEL}" if filename_prefix else _MODEL)
        module = Path(save_directory, f"{_MODULE}.py")
        model.write_bytes(self.motiftok._native.to_bytes())
        module.write_text("from motiftok.hf import MotifTokenizer  # noqa: F401\n")
        return str(model), str(module)

    def _encode_plus(self, text: Any, text_pair: Any = None, **options: Any) -> BatchEncoding:
        """Tokenizes all the texts at once, and leaves truncation and padding to the base class.

        That is given a negative number in place of each token, so its spans can be found again.
        """
        offsets, tensors = (
            options.pop("return_offsets_mapping", False),
            options.pop("return_tensors", None),
        )
        if options.pop("_numbered", False):
            return super()._encode_plus(text, text_pair, **options)
        single = isinstance(text, str)
        sides = [[side] if single else list(side) for side in (text, text_pair) if side is not None]
        if not all(isinstance(item, str) for side in sides for item in side) or options.get(
            "is_split_into_words"
        ):
            raise SettingError(
                "give a sequence or a list of them, each as one str, and pairs as text_pair"
            )
        if options.get("return_overflowing_tokens") and not single:
            raise SettingError("overflowing tokens are returned for one sequence at a time")
        tokens = self._tokens([item for side in sides for item in side])
        ends = np.cumsum([len(rows) for rows in tokens]).tolist()
        numbered = iter(
            list(range(len(rows) - end - 1, -end - 1, -1)) or ""
            for rows, end in zip(tokens, ends, strict=True)
        )
        inputs = [[next(numbered) for _ in side] for side in sides]
        done = super()._encode_plus(
            *(side[0] if single else side for side in inputs), **options, _numbered=True
        )

        table = np.concatenate([np.zeros((1, 3), np.int64), *tokens])
        result = {name: [values] if single else values for name, values in done.items()}
        for name in {"input_ids", "overflowing_tokens"} & result.keys():
            rows = [np.array(row, np.int64) for row in result[name]]
            result[name] = [
                np.where(row < 0, table[(-row).clip(0), 0], row).tolist() for row in rows
            ]
            if offsets and name == "input_ids":
                result["offset_mapping"] = [
                    list(map(tuple, table[(-row).clip(0), 1:].tolist())) for row in rows
                ]
        if single and tensors is None:
            result = {name: values[0] for name, values in result.items()}
        return BatchEncoding(result, tensor_type=tensors)

    def _tokens(self, texts: Sequence[str]) -> list[Any]:
        """For each text, rows of an id, a start and an end. Added tokens such as [MASK] part its bases."""
        added = self.added_tokens_encoder
        pieces = [
            self.tokens_trie.split(text) if any(token in text for token in added) else [text]
            for text in texts
        ]
        encodings = iter(
            self.motiftok.encode_batch(
                [piece for parts in pieces for piece in parts if piece not in added]
            )
        )
        result = []
        for parts in pieces:
            rows, at = [], 0
            for piece in parts:
                found = (
                    np.array([[added[piece], 0, len(piece)]])
                    if piece in added
                    else _rows(next(encodings), piece)
                )
                rows.append(found + [0, at, at])
                at += len(piece)
            result.append(np.concatenate(rows))
        return result


def _rows(encoding: _native.Encoding, text: str) -> Any:
    places = np.flatnonzero(np.frombuffer(text.encode("utf-32-le"), np.uint32) > ord(" "))
    return np.stack([encoding.ids, places[encoding.starts], places[encoding.ends - 1] + 1], axis=1)


class _NoModel(PreTrainedConfig):
    """AutoTokenizer registers a class only under some model's configuration."""

    model_type = "motiftok"


AutoTokenizer.register(_NoModel, MotifTokenizer, exist_ok=True)
