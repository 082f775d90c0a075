"""The `motiftok-train` command. Each flag is the keyword of that name in `motiftok.train`.

It lies outside that package, so that it can give its help without PyTorch, and say what is missing.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from . import __version__, _native
from ._errors import Error

_TOKENIZER = "a saved tokenizer, for a model whose folder holds none"
_FORCE = "replace the files that the flags name"


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def _add_pretrain(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="genomes, a corpus, or an alignment store")
    add("-o", "--output", required=True, metavar="MODEL", help="a new folder")
    add("--resume", action="store_true", help="finish a broken run that had the same settings")
    add = parser.add_argument_group("the model").add_argument
    add("--variant", help="one of the paper's tokenizers (motif-k6-ov)")
    add("--bpe", metavar="FILE", help="a tokenizer.json, for the BPE variants")
    add("--tokenizer", metavar="DIR", help="any other tokenizer, from `motiftok build`")
    add("--size", choices=["tiny", "small", "base"], help="tiny is for a CPU (small)")
    add("--config", metavar="FILE", help="the config.json of any masked architecture")
    add("--predict", choices=["bases", "tokens"], help="tokens is the paper's masking (bases)")
    add = parser.add_argument_group("the data").add_argument
    add("--window", type=int, help="its bases (512; a corpus's own; 128 in an alignment)")
    add("--validation", metavar="NAMES", help="the chromosomes to validate on (8)")
    add("--test", metavar="NAMES", help="the chromosomes to leave alone (9)")
    add("--keep", metavar="NAMES", help="records beside the autosomes and X, or all")
    add("--species", metavar="NAMES", help="an alignment's other species, in order (all)")
    add("--exclude", metavar="NAMES", help="an alignment's species to leave out")
    add("--repeat-weight", type=float, metavar="W", help="what lower-case bases count for (1)")
    add("--validation-windows", type=int, metavar="N", help="the most to score (2000)")
    add = _add_training(parser, "5e-4; 3e-3 for tiny and 1e-4 for base")
    add("--steps", type=int, help="in place of --epochs")
    add("--checkpoint-steps", type=int, metavar="N", help="(a tenth of the steps, at most 5000)")
    add("--seed", type=int, help="of the weights, the order and the masks (0)")


def _add_training(parser: argparse.ArgumentParser, learning_rate: str) -> Any:
    add = parser.add_argument_group("training").add_argument
    add("--epochs", type=int, help="(3)")
    add("--batch-size", type=int, metavar="N", help="sequences a step, in each process (32)")
    add("--learning-rate", type=float, metavar="RATE", help=f"({learning_rate})")
    add("--precision", choices=["bf16", "fp32"], help="(bf16 on a GPU that has it)")
    return add


def _add_finetune(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a pretrained model's folder")
    add("tasks", nargs="+", metavar="TASK", help="a task, or a folder with tasks below it")
    add("-o", "--output", required=True, metavar="DIR", help="the folder of this model's runs")
    add("--seeds", type=_numbers, metavar="N,N", help="(13,42,3407)")
    add("--truncate", action="store_true", help="cut the end off a sequence that is too long")
    add("--tokenizer", metavar="DIR", help=_TOKENIZER)
    _add_training(parser, "1e-4")


def _add_compare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folders",
        nargs="+",
        metavar="DIR",
        help="from finetune; the rest are set against the first",
    )
    add("-o", "--output", metavar="PATH", help="also write it as TSV, with a row for each cell")
    add("--plot", metavar="PATH", help="also draw it, as PNG or SVG")
    add("--force", action="store_true", help=_FORCE)


def _add_score(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a pretrained or fine-tuned model's folder")
    add("genome", metavar="GENOME")
    add("vcf", metavar="VCF")
    add("-o", "--output", metavar="PATH", help="a TSV file (standard output)")
    add("--force", action="store_true", help=_FORCE)
    add("--tokenizer", metavar="DIR", help=_TOKENIZER)
    add("--alignment", metavar="STORE", help="for a model that was trained on one")
    add("--species", metavar="NAMES", help="the alignment's other species, in order (the model's)")
    add("--window", type=int, help="the bases around a change (as in training)")
    add("--strand", choices=["both", "+"], help="(both)")
    add("--batch-size", type=int, metavar="N", help="alleles at once (16)")
    add("--regions", metavar="BED", help="score only the variants in these")
    add("--summit", type=int, metavar="N", help="only N bases on either side of each summit")
    add("--clip", action="store_true", help="cut a region at its record's end")
    add("--skip-missing", action="store_true", help="skip records that the genome lacks")
    add("--skip-mismatches", action="store_true", help="skip a REF that the genome contradicts")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="motiftok-train",
        description="Trains and compares models of DNA. To train on several GPUs, begin with "
        "`torchrun --nproc-per-node N --no-python`.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, add_flags in [
        ("pretrain", "Train a masked language model", _add_pretrain),
        ("finetune", "Train and test a classifier for each task and seed", _add_finetune),
        ("compare", "Print models by tasks, with means and paired intervals", _add_compare),
        ("score", "Score each allele of a VCF", _add_score),
    ]:
        # A flag that is not given is left out, and so has the library's default.
        options: dict[str, Any] = {"argument_default": argparse.SUPPRESS, "allow_abbrev": False}
        add_flags(commands.add_parser(name, help=summary, description=summary, **options))
    return parser


def _run(command: str, keywords: dict[str, Any]) -> None:
    # Nothing here needs the Hub, and a configuration must not be able to fetch from it.
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    import accelerate  # noqa: F401
    import torch

    from . import train
    from .train import _compare, _files, _ranks

    # These two are the work of one process, also under torchrun.
    is_one_of_several = int(os.environ.get("WORLD_SIZE", 1)) > 1
    if command in ("compare", "score") and is_one_of_several and os.environ.get("RANK") != "0":
        return
    try:
        table = getattr(train, command)(**keywords)
        output = keywords.get("output")
        if _ranks.rank() == 0 and command == "compare":
            # With `-o -`, the table has been printed as TSV.
            if output != "-":
                sys.stdout.write(_compare.as_text(table))
        elif _ranks.rank() == 0 and not (command == "score" and output):
            sys.stdout.write(_files.as_tsv(table))
        sys.stdout.flush()
    except (MemoryError, RuntimeError) as error:
        # On the host, PyTorch has no class of its own for this.
        is_full = isinstance(error, MemoryError | torch.cuda.OutOfMemoryError)
        if is_full or "DefaultCPUAllocator" in str(error):
            raise Error("out of memory; lower --batch-size") from error
        raise
    finally:
        _ranks.leave()


def main(arguments: Sequence[str] | None = None) -> int:
    keywords = vars(_parser().parse_args(arguments))
    command = keywords.pop("command")

    def report(kind: str, message: object) -> None:
        print(f"{kind}: {message}", file=sys.stderr)

    _native.spell_as_flags(True)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: report("warning", message)
            _run(command, keywords)
    except BrokenPipeError:
        # The reader has had enough. Python would complain of that again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except ImportError as error:
        report("error", f"{error}; `pip install 'motiftok[train]'` installs what training needs")
        return 1
    except (Error, OSError) as error:
        report("error", error)
        return 1
    except KeyboardInterrupt:
        report("error", "interrupted")
        return 130
    finally:
        _native.spell_as_flags(False)
    return 0


if __name__ == "__main__":
    sys.exit(main())
