"""Small, plain training loops for comparing tokenizers on equal budgets."""

from ._compare import compare, macro_f1, paired_bootstrap
from ._labelled import Labelled, finetune, predict, read_labelled
from ._loop import bert_config, evaluate, optimize, pretrain

__all__ = [
    "Labelled",
    "bert_config",
    "compare",
    "evaluate",
    "finetune",
    "macro_f1",
    "optimize",
    "paired_bootstrap",
    "predict",
    "pretrain",
    "read_labelled",
]
