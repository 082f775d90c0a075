"""From genomes to a comparison of tokenizers, on Hugging Face's `Trainer`.

`pretrain`, `finetune`, `compare` and `score` are the commands of `motiftok-train`, and their keywords
are its flags.
"""

from .._description import describe
from ._architectures import bert_config
from ._compare import compare
from ._f1 import macro_f1, paired_bootstrap
from ._finetune import finetune, predict
from ._labelled import Labelled, read_labelled
from ._loss import evaluate
from ._pretrain import pretrain
from ._score import score

__all__ = [
    "Labelled",
    "bert_config",
    "compare",
    "describe",
    "evaluate",
    "finetune",
    "macro_f1",
    "paired_bootstrap",
    "predict",
    "pretrain",
    "read_labelled",
    "score",
]
