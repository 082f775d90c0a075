"""Runs the `sh` and `python` blocks of the README and of every page under docs/.

A page's blocks run in order, in one empty folder, and share its files. Python blocks share their
names too, and shell blocks their variables and their working folder. The folder has `data`,
`examples`, and those of `STAND_INS` that the page's blocks name. Where a `print` has a Python literal
as its comment, that must be what it prints.

A block that cannot run here has the line `<!-- not run: the reason -->` just above it. Only its
syntax is checked.
"""

import ast
import contextlib
import gzip
import io
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from random import Random
from typing import NamedTuple

import oracle
import pytest
from conftest import BINARY, JASPAR, MAF, ROOT, SLICE, letters
from haplotype_oracle import random_rows, write_vcf
from writers import as_meme, write_two_bit

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
LANGUAGES = {"sh": "sh", "bash": "sh", "shell": "sh", "python": "python", "py": "python"}
FENCED = re.compile(
    r"^(?P<mark> *<!-- not run: .+ -->\n+)? *```(?P<language>\w*).*\n(?P<code>(?:.*\n)*?) *```$",
    re.MULTILINE,
)

SHELL_PRELUDE = r"""
set -o errtrace -o nounset -o pipefail
# Status 141 is that of a writer whose reader has had enough, as in `gzip -dc x | head`.
trap 'case $? in 141) ;; *) echo "failed: $BASH_COMMAND" >&2; exit 1 ;; esac' ERR
refuse() { echo "a block that uses $1 needs the mark <!-- not run: the reason -->" >&2; exit 1; }
curl() { refuse curl; }
wget() { refuse wget; }
git() { refuse git; }
pip() { refuse pip; }
# The README's first block builds the command and runs the tests, and both are under way.
cargo() { if [[ "$*" == "run --release -- "* ]]; then motiftok "${@:4}"; else refuse cargo; fi; }
scripts/test() { :; }
# A benchmark goes through the same steps in less time.
motiftok() {
    if [[ ${1-} == bench && $* != *--seconds* ]]; then set -- "$@" --seconds 0.02; fi
    command motiftok "$@"
}
set -o allexport
"""


def chromosomes(prefix="chr"):
    """A genome of 10 kbp, with chromosomes for each split of a corpus."""
    dna = letters(SLICE)
    names = ["1", "8", "9", "20", "X"]
    return {prefix + name: dna[2048 * at :][:2048] for at, name in enumerate(names)}


def write_text(path, text):
    Path(path).write_bytes(gzip.compress(text.encode()) if path.endswith(".gz") else text.encode())


def write_genome(path, prefix="chr"):
    records = chromosomes(prefix)
    if path.endswith(".2bit"):
        write_two_bit(path, records)
    else:
        write_text(path, "".join(f">{name}\n{bases}\n" for name, bases in records.items()))


def write_ensembl_genome(path):
    write_genome(path, prefix="")


def write_regions(path):
    write_text(path, "chr1\t100\t700\tfirst\t0\t+\nchr20\t1000\t1600\tsecond\t0\t-\n")


def write_phased_calls(path):
    genome = chromosomes()
    samples = ["HG00096", "HG00097"]
    write_vcf(random_rows(Random(0), genome, samples, every=300, odd=False), samples, path)


def write_peaks(path):
    write_text(path, "".join(f">{name}\n{bases[:200]}\n" for name, bases in chromosomes().items()))


def write_motifs(path):
    names = ["CTCF", "GATA1", "SP1"]
    write_text(path, as_meme(matrix for matrix in oracle.read_jaspar(JASPAR) if matrix[1] in names))


def write_gpn_store(path):
    """It is as long as chromosome 6, and has bases only where the docs look."""
    import zarr

    with zarr.storage.ZipStore(path, mode="w") as store:
        group = zarr.open_group(store, mode="w", zarr_format=2)
        array = group.create_array("6", shape=(170_805_979, 90), chunks=(512, 90), dtype="S1")
        array[31_575_665:31_575_793] = b"A"


GENOMES = (
    "genome.fa genome.fa.gz genome.2bit hg38.fa hg38.fa.gz hg38.2bit chr20.fa sample.fa seqs.fa"
)
STAND_INS = {
    **dict.fromkeys(GENOMES.split(), write_genome),
    "Homo_sapiens.GRCh38.dna.primary_assembly.fa.gz": write_ensembl_genome,
    "Mus_musculus.GRCm39.dna.primary_assembly.fa.gz": write_ensembl_genome,
    "peaks.bed": write_regions,
    "peaks.fa": write_peaks,
    "regions.bed": write_regions,
    "phased.vcf": write_phased_calls,
    "motifs.meme": write_motifs,
    "motifs.jaspar": lambda path: shutil.copy(JASPAR, path),
    "alignment.maf.gz": lambda path: shutil.copy(MAF, path),
    "89.zarr.zip": write_gpn_store,
}


class Block(NamedTuple):
    language: str
    # Empty lines go before it, so that an error gives the line of the page.
    code: str
    runs: bool


def blocks_of(text):
    for found in FENCED.finditer(text):
        if language := LANGUAGES.get(found["language"]):
            lines_before = text.count("\n", 0, found.start("code"))
            code = "\n" * lines_before + textwrap.dedent(found["code"])
            yield Block(language, code, runs=not found["mark"])


def promised_lines(code):
    for comment in re.findall(r"^ *print\(.*\)  # (.+)$", code, re.MULTILINE):
        with contextlib.suppress(SyntaxError, ValueError):
            yield str(ast.literal_eval(comment))


class Reader:
    """Types a page's blocks, one after another."""

    def __init__(self, page):
        self.page = str(page)
        self.names = {"__name__": "__main__"}
        self.tools = Path(".tools").resolve()
        self.tools.mkdir()
        (self.tools / "motiftok").symlink_to(BINARY)
        (self.tools / "prelude").write_text(SHELL_PRELUDE)
        path = [str(self.tools), os.path.dirname(sys.executable), os.environ["PATH"]]
        self.variables = os.environ | {
            "PATH": os.pathsep.join(path),
            "PWD": os.getcwd(),
        }

    def python(self, block):
        program = compile(block.code, self.page, "exec")
        if block.runs:
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(program, self.names)
            for line in promised_lines(block.code):
                assert line in printed.getvalue().splitlines()

    def sh(self, block):
        if not block.runs:
            self.bash("-n", "-c", block.code)
            return
        self.bash("-c", f'source "$1/prelude"; {block.code}env -0 >"$1/variables"', "-", self.tools)
        saved = (self.tools / "variables").read_text().split("\0")[:-1]
        self.variables = dict(variable.split("=", 1) for variable in saved)

    def bash(self, *arguments):
        done = subprocess.run(
            ["bash", *arguments],
            cwd=self.variables["PWD"],
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, f"{self.page}:\n{done.stderr}"


def follow(page):
    blocks = list(blocks_of(page.read_text()))
    named = {word for block in blocks for word in re.findall(r"[\w.]+", block.code)}
    for name in named & STAND_INS.keys():
        STAND_INS[name](name)
    for folder in ["data", "examples"]:
        shutil.copytree(ROOT / folder, folder)
    reader = Reader(page)
    for block in blocks:
        getattr(reader, block.language)(block)


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_blocks_run(page):
    follow(ROOT / page)


def test_blocks_share_their_state_and_a_marked_one_is_left_out():
    page = """
        ```sh
        NAME=genome.fa.gz
        yes | head -1
        ```
        ```python
        first = 1
        ```
        <!-- not run: it would fail -->
        ```python
        first = 1 / 0
        ```
        ```sh
        gzip -dc $NAME | head -1 >name
        ```
        ```python
        open("result", "w").write(f"{first} {open('name').read()}")
        ```
    """
    Path("page.md").write_text(page)
    follow(Path("page.md"))
    assert Path("result").read_text() == "1 >chr1\n"


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("```sh\nmotiftok scan absent.fa | head\ntrue\n```", "failed: "),
        ("```sh\ncargo build\n```", "needs the mark"),
        ("```python\nprint(1 + 1)  # 3\n```", "'3' in"),
        ("<!-- not run: slow -->\n```python\nprint(\n```", "line 3"),
        ("<!-- not run: slow -->\n```sh\nfor\n```", "line 3"),
    ],
)
def test_a_wrong_block_fails(page, message):
    Path("page.md").write_text(page)
    with pytest.raises((AssertionError, SyntaxError), match=message):
        follow(Path("page.md"))
