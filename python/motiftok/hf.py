"""A tokenizer for transformers 5."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import transformers

from . import _calls
from ._encoding import Encoding
from ._errors import SettingError
from ._letters import refuse_mapping
from ._tokenizer import PRETRAINED_FILE, SAVED_FILE, Tokenizer

if int(transformers.__version__.split(".")[0]) < 5:
    raise ImportError(
        f"motiftok.hf needs transformers 5, and this is {transformers.__version__}; "
        "`pip install 'transformers>=5,<6'` installs it"
    )

from transformers import AutoTokenizer, BatchEncoding, PreTrainedConfig, PythonBackend

from ._hf_offsets import BatchWithOffsets

__all__ = ["MotifTokenizer"]

_MODULE = "tokenization_motiftok"
_MODULE_SOURCE = b"from motiftok.hf import MotifTokenizer  # noqa: F401\n"
_MAGIC = b"MOTIFTOK"
_DEFAULTS = {f"{name}_token": f"[{name.upper()}]" for name in ["pad", "unk", "cls", "sep", "mask"]}


class MotifTokenizer(PythonBackend):
    """Wraps a `motiftok.Tokenizer`, by default the one with default settings, on the CPU.

    TF tokens are ordinary tokens. Offsets are places in the text, and in overlap mode they overlap.
    The result of a call answers `char_to_token` and `token_to_chars`.
    """

    vocab_files_names = {"vocab_file": PRETRAINED_FILE, "saved_file": SAVED_FILE}
    model_input_names = ["input_ids", "attention_mask"]
    # This lets AutoTokenizer find the class. Where motiftok is not installed, loading then fails,
    # and does not fall back on some other tokenizer.
    _auto_map = {"AutoTokenizer": [f"{_MODULE}.MotifTokenizer", None]}

    def __init__(self, tokenizer: Tokenizer | None = None, **options: Any) -> None:
        if "vocab_file" in options:
            saved = options.pop("saved_file", None)
            if (path := options.pop("vocab_file") or saved) is None:
                raise FileNotFoundError(
                    f"{options.get('name_or_path')} has no {PRETRAINED_FILE} or {SAVED_FILE}"
                )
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

    def save_pretrained(
        self,
        save_directory: _calls.Path,
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        *arguments: Any,
        **options: Any,
    ) -> Any:
        """The folder may hold a model, and other files. None is replaced unless this class wrote it."""
        if Path(save_directory).is_file():
            raise FileExistsError(f"{save_directory} is a file, but a saved tokenizer is a folder")
        config = _file(save_directory, filename_prefix, "tokenizer_config.json")
        _check_replaceable(config, lambda content: bool(_our_config(content)))
        if len(self) > self.vocab_size:
            added = _file(save_directory, filename_prefix, "added_tokens.json")
            _check_replaceable(added, lambda content: _lists_added_tokens(config, content))
        # The base class writes other files first, so a refusal has to come before it begins.
        self._claim_vocabulary_files(save_directory, filename_prefix)
        return super().save_pretrained(
            save_directory, legacy_format, filename_prefix, *arguments, **options
        )

    def save_vocabulary(
        self, save_directory: str, filename_prefix: str | None = None
    ) -> tuple[str, ...]:
        model, module = self._claim_vocabulary_files(save_directory, filename_prefix)
        model.write_bytes(self.motiftok._native.to_bytes())
        module.write_bytes(_MODULE_SOURCE)
        return str(model), str(module)

    def _claim_vocabulary_files(self, folder: _calls.Path, prefix: str | None) -> tuple[Path, Path]:
        """Checks that the tokenizer's file and its module may be written, and returns their paths."""
        model = _file(folder, prefix, PRETRAINED_FILE)
        module = Path(folder, f"{_MODULE}.py")
        _check_replaceable(model, lambda content: content.startswith(_MAGIC))
        _check_replaceable(module, lambda content: content == _MODULE_SOURCE)
        saved = Path(folder, SAVED_FILE)
        content = saved.read_bytes() if saved.is_file() and not prefix else b""
        if content.startswith(_MAGIC) and content != self.motiftok._native.to_bytes():
            raise FileExistsError(
                f"{saved} is another tokenizer, which Tokenizer.load would take in place of this one"
            )
        return model, module

    def encode(self, text: Any, text_pair: Any = None, *arguments: Any, **options: Any) -> Any:
        """Takes a sequence, or the tokens that `tokenize` gave for one."""
        if not (self._is_tokenized(text) or self._is_tokenized(text_pair)):
            return super().encode(text, text_pair, *arguments, **options)

        def ids(side: Any) -> Any:
            tokens = self.tokenize(side) if isinstance(side, str) else side
            # The base class refuses an empty list, but takes an empty text.
            return None if side is None else self.convert_tokens_to_ids(list(tokens)) or ""

        return super().encode(ids(text), ids(text_pair), *arguments, **options, _numbered=True)

    def _is_tokenized(self, text: Any) -> bool:
        added = self.added_tokens_encoder
        return isinstance(text, list | tuple) and all(
            isinstance(item, str) and (item in self._ids or item in added) for item in text
        )

    def _encode_plus(self, text: Any, text_pair: Any = None, **options: Any) -> BatchEncoding:
        """Tokenizes all the texts at once, and leaves truncation and padding to the base class.

        The base class works on ids alone, and would lose the spans. So it is given a placeholder for
        each token, and afterwards the placeholders that are left are looked up in a table.
        """
        # For a batch, the base class calls this method again with each text's placeholders.
        if options.pop("_numbered", False):
            return super()._encode_plus(text, text_pair, **options)
        wants_offsets = options.pop("return_offsets_mapping", False)
        tensor_type = options.pop("return_tensors", None)
        for side in (text, text_pair):
            refuse_mapping(side, "a batch is a list of sequences")
        single = isinstance(text, str)
        sides = [[side] if single else list(side) for side in (text, text_pair) if side is not None]
        if len(sides) == 1 and sides[0] and all(map(_is_pair, sides[0])):
            sides = [list(side) for side in zip(*sides[0], strict=True)]
        texts = [item for side in sides for item in side]
        all_are_strings = all(isinstance(item, str) for item in texts)
        if not all_are_strings or options.get("is_split_into_words"):
            raise SettingError(
                "give a sequence, a list of them or a list of pairs, with each sequence as one str"
            )
        if options.get("return_overflowing_tokens") and not single:
            raise SettingError("overflowing tokens are returned for one sequence at a time")
        tokens = self._tokens(texts)
        placeholders = _placeholders(tokens)
        inputs = [[next(placeholders) for _ in side] for side in sides]
        done = super()._encode_plus(
            *(side[0] if single else side for side in inputs), **options, _numbered=True
        )

        # Row n is the token of the placeholder -n. Row 0 gives special tokens an empty span.
        table = np.concatenate([np.zeros((1, 3), np.int64), *tokens])
        last_of_first_side = sum(map(len, tokens[: len(sides[0])]))
        offsets = []
        result = {name: [values] if single else values for name, values in done.items()}
        for name in {"input_ids", "overflowing_tokens"} & result.keys():
            rows = [np.array(row, np.int64) for row in result[name]]
            found = [table[np.where(row < 0, -row, 0)] for row in rows]
            result[name] = [
                np.where(row < 0, row_tokens[..., 0], row).tolist()
                for row, row_tokens in zip(rows, found, strict=True)
            ]
            if name == "input_ids":
                offsets = [
                    np.column_stack([row_tokens[:, 1:], -row > last_of_first_side])
                    for row, row_tokens in zip(rows, found, strict=True)
                ]
        if wants_offsets:
            result["offset_mapping"] = [list(map(tuple, row[:, :2].tolist())) for row in offsets]
        if single and tensor_type is None:
            result = {name: values[0] for name, values in result.items()}
        batch = BatchWithOffsets(result, tensor_type=tensor_type)
        batch.offsets = offsets
        return batch

    def _tokens(self, texts: Sequence[str]) -> list[Any]:
        """For each text, rows of an id, a start and an end.

        A text is first split at added tokens such as [MASK], so no token spans one of those.
        """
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
            rows = []
            at = 0
            for piece in parts:
                if piece in added:
                    found = np.array([[added[piece], 0, len(piece)]])
                else:
                    found = _rows(next(encodings), piece)
                rows.append(found + [0, at, at])
                at += len(piece)
            result.append(np.concatenate(rows))
        return result


def _is_pair(item: object) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2


def _placeholders(tokens: Sequence[Any]) -> Iterator[list[int] | str]:
    """Numbers the tokens of all texts -1, -2 and so on, which no real id can be mistaken for."""
    used = 0
    for rows in tokens:
        numbers = list(range(-used - 1, -used - len(rows) - 1, -1))
        used += len(rows)
        # The base class refuses an empty list, but takes an empty text.
        yield numbers or ""


def _file(folder: _calls.Path, prefix: str | None, name: str) -> Path:
    return Path(folder, f"{prefix}-{name}" if prefix else name)


def _check_replaceable(path: Path, is_ours: Callable[[bytes], bool]) -> None:
    if (path.exists() or path.is_symlink()) and not (path.is_file() and is_ours(path.read_bytes())):
        raise FileExistsError(
            f"{path} already exists, and is no part of a saved motiftok tokenizer"
        )


def _our_config(content: bytes) -> dict[str, Any]:
    """The settings in a tokenizer_config.json, or none if `MotifTokenizer` did not write it."""
    try:
        config: dict[str, Any] = json.loads(content)
        return config if config["auto_map"] == MotifTokenizer._auto_map else {}
    except (ValueError, LookupError, TypeError):
        return {}


def _lists_added_tokens(config_file: Path, content: bytes) -> bool:
    """Whether our configuration has every token of an added_tokens.json, under the same id."""
    config = _our_config(config_file.read_bytes()) if config_file.exists() else {}
    try:
        listed = config["added_tokens_decoder"]
        return all(listed[str(id)]["content"] == token for token, id in json.loads(content).items())
    except (ValueError, LookupError, AttributeError):
        return False


def _rows(encoding: Encoding, text: str) -> Any:
    """Each token's id, and its span in the text. An encoding's own spans skip white space."""
    places = np.flatnonzero(np.frombuffer(text.encode("utf-32-le"), np.uint32) > ord(" "))
    return np.stack([encoding.ids, places[encoding.starts], places[encoding.ends - 1] + 1], axis=1)


class _NoModel(PreTrainedConfig):
    """AutoTokenizer registers a class only under some model's configuration."""

    model_type = "motiftok"


AutoTokenizer.register(_NoModel, MotifTokenizer, exist_ok=True)
