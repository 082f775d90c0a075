"""What the steps of the GPU check share: their inputs, and a way to run commands under a time limit.

This file, gpu_steps.py and gpu_check.py keep to Python 3.6, which is all that a node with RHEL 8 may have.
"""

import contextlib
import gzip
import json
import os
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import TimeoutError as FutureTimeout
from functools import lru_cache
from pathlib import Path
from typing import Any, Dict, Iterator, List, TextIO

# What ncu and compute-sanitizer print on a machine that bars them.
NOT_ALLOWED = ["ERR_NVGPUCTRPERM", "Failed to initialize the profiler", "Device not supported"]
# The magic number and the method; no flags, time or extra flags; and Unix as the system.
GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\x03"
HUMAN_GENOME = 3.1e9
# The longest runs of N in hg38, in chr1 and chrY. They deflate to very little, which upsets a decoder
# that shares a file out among threads.
GAPS = [18e6, 30e6]


class Failed(Exception):
    """The step found a fault."""


class OutOfTime(Failed):
    """The step reached its time limit."""


class Skipped(Exception):
    """The step needs something that this machine lacks or bars."""


@lru_cache(maxsize=1)
def read_start(fasta: Path) -> bytes:
    """As much of a FASTA file as can be prepared in a few seconds."""
    with fasta.open("rb") as file:
        is_gzipped = file.read(2) == b"\x1f\x8b"
    with gzip.open(fasta) if is_gzipped else fasta.open("rb") as stream:
        return stream.read(128_000_000).rstrip(b"> \r\n") + b"\n"


def deflate(text: bytes) -> bytes:
    """Blocks that refer to nothing before them and end on a whole byte, so that they can be joined."""

    def deflate_piece(start: int) -> bytes:
        compressor = zlib.compressobj(wbits=-15)
        piece = text[start : start + piece_size]
        return compressor.compress(piece) + compressor.flush(zlib.Z_SYNC_FLUSH)

    piece_size = 4 << 20
    with ThreadPoolExecutor() as threads:
        return b"".join(threads.map(deflate_piece, range(0, len(text), piece_size)))


class Workbench:
    def __init__(
        self,
        bundle: Path,
        scratch: Path,
        source: Path,
        flags: List[str],
        seconds: float,
        bases: int,
        repeats: int,
    ) -> None:
        self.bundle = bundle
        self.scratch = scratch
        self.source = source
        self.flags = flags
        self.seconds = seconds
        self.bases = bases
        self.repeats = repeats
        self.figures: Dict[str, str] = {}
        self.simulated = False
        # The report and the time limit of the step that is running.
        self.log: TextIO = sys.stdout
        self.deadline = 0.0

    def note(self, name: str, value: str) -> None:
        """Adds a row to the summary."""
        self.figures[name] = value
        print(f"{name}: {value}", flush=True)

    def run(self, *command: object, **environment: str) -> str:
        """Returns the command's standard output. The report gets all that it prints."""
        words = list(map(str, command))
        print("$", *map(shlex.quote, words), file=self.log)
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env={**os.environ, **environment},
                start_new_session=True,
            )
            try:
                # `wait` with a time limit polls, which would add up to 50 ms to a timing.
                with ThreadPoolExecutor(1) as thread, self._killing(process):
                    waiting = thread.submit(process.wait)
                    with contextlib.suppress(FutureTimeout):
                        waiting.result(max(0.0, self.deadline - time.monotonic()))
                    finished = waiting.done()
            finally:
                output.seek(0)
                errors.seek(0)
                printed = output.read().decode(errors="replace")
                complaints = errors.read().decode(errors="replace")
                print(printed, complaints, sep="", file=self.log)
        self.simulated |= "Simulated GPU" in printed + complaints
        if not finished:
            raise OutOfTime(f"{Path(words[0]).name} ran past the time limit")
        if process.returncode and any(refusal in printed + complaints for refusal in NOT_ALLOWED):
            raise Skipped(f"this machine does not let {Path(words[0]).name} use the GPU")
        if process.returncode:
            last_line = (complaints.strip() or printed.strip()).rpartition("\n")[2]
            raise Failed(
                f"{Path(words[0]).name} ended with {process.returncode}: {last_line[:300]}"
            )
        return printed

    @staticmethod
    @contextlib.contextmanager
    def _killing(process: "subprocess.Popen[bytes]") -> Iterator[None]:
        """Leaves nothing running that the command started, since that would hold the GPU."""
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def motiftok(self, command: str, *arguments: object) -> List[object]:
        """The words of a command, with the tokenizer's flags."""
        return [self.bundle / "motiftok", command, *arguments, *self.flags]

    def bench(self, *arguments: object) -> Dict[str, Any]:
        options = ["--seconds", self.seconds, "--json", "--quiet", *arguments]
        results: Dict[str, Any] = json.loads(
            self.run(*self.motiftok("bench", self.genome, *options))
        )
        return results

    @property
    def text(self) -> bytes:
        return read_start(self.source)

    @property
    def genome(self) -> Path:
        """The given sequences, as plain FASTA."""
        path = self.scratch / "genome.fa"
        if not path.exists():
            path.write_bytes(self.text)
        return path

    @property
    def excerpt(self) -> Path:
        """A few thousand known bases, for tools that slow a kernel down very much."""
        path = self.scratch / "excerpt.fa"
        if not path.exists():
            lines = (line for line in self.text.splitlines() if not line.startswith(b">"))
            bases = b"".join(lines).translate(None, b"Nn")[:6000]
            path.write_bytes(b">excerpt\n" + bases + b"\n")
        return path

    def require_room_for_a_whole_genome(self) -> None:
        # A base takes a byte in FASTA, and two in a store of overlap mode.
        needed = 3.2 * self.bases
        if shutil.disk_usage(str(self.scratch)).free < needed:
            raise Skipped(
                f"{self.scratch.parent} has less than {needed / 1e9:.0f} GB free;"
                " set TMPDIR to another folder, or lower --bases"
            )

    def whole_genome(self) -> List[bytes]:
        """Copies of the given sequences, with a gap after the first and another before the last.

        The gaps are the same share of the whole as in hg38.
        """
        gaps = [gap * self.bases / HUMAN_GENOME for gap in GAPS]
        copies = round((self.bases - sum(gaps)) / (len(self.text) - self.text.count(b"\n")))
        early, late = [(b"N" * 60 + b"\n") * round(gap / 60) for gap in gaps]
        parts = [self.text] * max(1, copies)
        parts.insert(1, early)
        parts.insert(-1, late)
        return parts

    def write_whole_genome(self) -> Path:
        self.require_room_for_a_whole_genome()
        path = self.scratch / "whole.fa"
        with path.open("wb") as file:
            file.writelines(self.whole_genome())
        return path

    def write_whole_genome_gzipped(self) -> Path:
        """One gzip member, as Ensembl and UCSC publish. The repeated text is compressed only once."""
        self.require_room_for_a_whole_genome()
        parts = self.whole_genome()
        blocks = {part: deflate(part) for part in set(parts)}
        path = self.scratch / "whole.fa.gz"
        crc = 0
        with path.open("wb") as file:
            file.write(GZIP_HEADER)
            for part in parts:
                file.write(blocks[part])
                crc = zlib.crc32(part, crc)
            last_block = zlib.compressobj(wbits=-15).flush()
            file.write(last_block + struct.pack("<II", crc, sum(map(len, parts)) % 2**32))
        return path
