"""Runs the built command as a user would. `scripts/test` builds it first."""

import contextlib
import functools
import gzip
import io
import json
import os
import platform
import re
import resource
import runpy
import signal
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import motiftok
from motiftok import _train_command

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("MOTIFTOK", ROOT / "target/debug/motiftok")).resolve()
SIMULATOR = ROOT / "kernels/sim/run"
SLICE = ROOT / "data/hg38_chr16_slice.fa.gz"
MAF = ROOT / "data/hg38_8way_cactus_chr16.maf.gz"
JASPAR = ROOT / "data/JASPAR2026_CORE_vertebrates.jaspar"
FIXTURES = ROOT / "tests/fixtures"
HEADER = "sequence start end id token strand accession score p_value".split()

# Tests run side by side, and PyTorch would take every core for each.
os.environ["OMP_NUM_THREADS"] = "1"
# A real GPU must not change what a test sees. `scripts/gpu-check` is for that.
os.environ["CUDA_VISIBLE_DEVICES"] = ""


def run(*arguments, status=0, stdin=None, sim=None, program=BINARY, **options):
    """With `sim`, a dict of its settings, the command has the simulated driver."""
    arguments = [str(argument) for argument in arguments]
    if sim is None and any(argument.startswith("cuda-") for argument in arguments):
        sim = {}
    settings = {f"MOTIFTOK_SIM_{name}": str(value) for name, value in (sim or {}).items()}
    done = subprocess.run(
        [*([] if sim is None else [SIMULATOR]), program, *arguments],
        input=stdin.encode() if isinstance(stdin, str) else stdin or b"",
        capture_output=True,
        env=os.environ | settings | {"HF_HOME": os.path.abspath("hf")},
        timeout=600,
        **options,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "panicked" not in done.stderr
    return done


def disk_of(size):
    """Makes a write fail once a file has this size."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return {"preexec_fn": limit}


def python(code, *arguments, sim=None, status=0):
    """Runs code, or a script, in a process of its own. Returns what it printed."""
    if isinstance(code, str):
        Path("script.py").write_text(textwrap.dedent(code))
        code = "script.py"
    return run(code, *arguments, sim=sim, status=status, program=sys.executable)


def torchrun(*arguments):
    """Runs a script in two processes, which meet on the loopback."""
    launch = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    return run("-m", "torch.distributed.run", *launch, *arguments, program=sys.executable)


def script(path, *arguments):
    """Runs one of the project's scripts in this process, which has imported PyTorch. Returns its lines."""
    with (
        mock.patch("sys.argv", [path, *map(str, arguments)]),
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        runpy.run_path(str(ROOT / path), run_name="__main__")
    return printed.getvalue().splitlines()


def train_command(*arguments, status=0):
    """Runs `motiftok-train` in this process too. Returns what it printed, as `out` and `err`."""
    with (
        mock.patch.dict(os.environ),
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        assert _train_command.main(list(map(str, arguments))) == status, err.getvalue()
    return SimpleNamespace(out=out.getvalue(), err=err.getvalue())


def write_task(folder, examples=100):
    """A task in GUE's layout, whose positives end in a site of AP-1."""
    dna = letters(SLICE)
    ends = ["AAAAAAAAAAA,0", "GGATGACTCAT,1"]
    rows = [f"{dna[20 * at : 20 * at + 20]}{ends[at % 2]}\n" for at in range(examples + 40)]
    Path(folder).mkdir(exist_ok=True)
    for name, part in {"train": rows[40:], "dev": rows[:20], "test": rows[20:40]}.items():
        Path(folder, f"{name}.csv").write_text(f"sequence,label\n{''.join(part)}")
    return Path(folder)


def table(*arguments, **options):
    """The rows of the token table."""
    header, *rows = (line.split("\t") for line in run(*arguments, **options).stdout.splitlines())
    assert header == HEADER
    return rows


def fasta(*sequences):
    return "".join(f">s{index}\n{sequence}\n" for index, sequence in enumerate(sequences))


def letters(path):
    """All the bases of a gzipped FASTA file."""
    with gzip.open(path, "rt") as file:
        return "".join(line.strip() for line in file if line[0] != ">")


def jaspar(name, word, accession=None):
    """A matrix with a count of 100 for each base of `word`."""
    rows = (f"{base} [ {' '.join(str(100 * (base == b)) for b in word)} ]\n" for base in "ACGT")
    return f">{accession or name} {name}\n{''.join(rows)}"


def motifs(**words):
    """The flags for a library of consensus matrices, on the uniform background."""
    Path("motifs.jaspar").write_text("".join(jaspar(*item) for item in words.items()))
    return ["--motifs", "motifs.jaspar", "--background", "uniform"]


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def manifest(store):
    return json.loads(Path(store, "manifest.json").read_text())


def column(store, name):
    shards = manifest(store)["columns"][name]["shards"]
    return np.concatenate([np.load(Path(store, shard["file"])) for shard in shards])


def peak_mib(*arguments):
    """Runs a command with its output thrown away. Returns its peak memory and its messages."""
    # A child of this large process would start out with its peak, so a small one stands between.
    measure = (
        "import resource as r, subprocess as s, sys;"
        "s.run(sys.argv[1:], stdout=s.DEVNULL, check=True);"
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = ["python3", "-c", measure, BINARY, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return int(done.stdout) / 1024, done.stderr


def cpu_engines():
    """Those that must work on this processor, slowest first.

    The product is not asked, since an engine that it wrongly gave up would then go untested.
    """
    engines = ["reference", "cpu-portable"]
    if platform.machine() == "aarch64":
        return [*engines, "cpu-neon"]
    listed = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    flags = set(listed[1].split()) if listed else set()
    if flags >= {"avx2", "bmi1", "bmi2", "popcnt"}:
        engines.append("cpu-avx2")
        if flags >= {"avx512f", "avx512bw", "avx512vl"}:
            engines.append("cpu-avx512")
    return engines


CPU_ENGINES = cpu_engines()
BEST_CPU_ENGINE = CPU_ENGINES[-1]
ENGINES = [*CPU_ENGINES, "cuda-dense", "cuda-seed"]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=ENGINES)
def engine(request):
    """The flags that force each engine in turn. A forced engine never falls back."""
    return ["--engine", request.param, "--cuda-tuning", "seed=6,block=64"]


@pytest.fixture(scope="session")
def tokenizer():
    return motiftok.Tokenizer(device="cpu")


@pytest.fixture(scope="session")
def bpe(tmp_path_factory):
    """A small tokenizer.json, trained on the bundled slice."""
    path = tmp_path_factory.mktemp("bpe") / "tokenizer.json"
    run("train-bpe", SLICE, "--vocab-size", 300, "--sample-bases", 30_000, "-o", path)
    return path


@pytest.fixture(scope="session")
def foreign_bpe(tmp_path_factory):
    """Gives a tokenizer.json of any size that Hugging Face alone made, in DNABERT-2's layout."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    @functools.cache
    def train(size):
        theirs = Tokenizer(models.BPE(unk_token="[UNK]"))
        theirs.pre_tokenizer = pre_tokenizers.Whitespace()
        specials = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"]
        trainer = trainers.BpeTrainer(vocab_size=size, special_tokens=specials, show_progress=False)
        # The repeats give pieces of 64 bases.
        words = re.findall(".{64}", letters(SLICE).upper()) + ["A" * 64, "CA" * 32] * 20
        # Once it has used threads, that library warns at every fork.
        with mock.patch.dict(os.environ, TOKENIZERS_PARALLELISM="false"):
            theirs.train_from_iterator(words, trainer)
        file = json.loads(theirs.to_str())
        assert len(file["model"]["vocab"]) == size
        file["model"]["merges"] = [" ".join(pair) for pair in file["model"]["merges"]]
        path = tmp_path_factory.mktemp("bpe") / "tokenizer.json"
        path.write_text(json.dumps(file))
        return path

    return train


@pytest.fixture
def human():
    """A file of 12 kbp of human DNA in two records, with unknown bases."""
    bases = letters(SLICE)
    Path("human.fa").write_text(fasta(f"{bases[:5000]}NNR{bases[5000:9000]}", bases[9000:12000]))
    return "human.fa"
