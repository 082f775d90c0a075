"""What the steps of the GPU check share: their inputs, and a way to run commands under a time limit."""

import contextlib
import gzip
import json
import os
import shlex
import signal
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import TimeoutError as FutureTimeout
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

# What ncu and compute-sanitizer print on a machine that bars them.
NOT_ALLOWED = ["ERR_NVGPUCTRPERM", "Failed to initialize the profiler", "Device not supported"]
# The magic number and the method; no flags, time or extra flags; and Unix as the system.
GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\x03"


class Failed(Exception):
    """The step found a fault."""


class OutOfTime(Failed):
    """The step reached its time limit."""


class Skipped(Exception):
    """The step needs a tool that this machine lacks or bars."""


@dataclass
class Workbench:
    bundle: Path
    scratch: Path
    source: Path
    flags: list[str]
    seconds: float
    bases: int
    repeats: int
    figures: dict[str, str] = field(default_factory=dict)
    simulated: bool = False
    # The report and the time limit of the step that is running.
    log: TextIO = sys.stdout
    deadline: float = 0.0

    def note(self, name: str, value: str) -> None:
        """Adds a row to the summary."""
        self.figures[name] = value
        print(f"{name}: {value}", flush=True)

    def run(self, *command: object, **environment: str) -> str:
        """Returns the command's standard output. The report gets all that it prints."""
        words = list(map(str, command))
        print("$", shlex.join(words), file=self.log)
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=os.environ | environment,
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

    def motiftok(self, command: str, *arguments: object) -> list[object]:
        """The words of a command, with the tokenizer's flags."""
        return [self.bundle / "motiftok", command, *arguments, *self.flags]

    def bench(self, *arguments: object) -> dict[str, Any]:
        options = ["--seconds", self.seconds, "--json", "--quiet", *arguments]
        results: dict[str, Any] = json.loads(
            self.run(*self.motiftok("bench", self.genome, *options))
        )
        return results

    @cached_property
    def text(self) -> bytes:
        """As much of the given FASTA as can be prepared in a few seconds."""
        with self.source.open("rb") as file:
            is_gzipped = file.read(2) == b"\x1f\x8b"
        with gzip.open(self.source) if is_gzipped else self.source.open("rb") as stream:
            return stream.read(128_000_000).rstrip(b"> \r\n") + b"\n"

    @cached_property
    def genome(self) -> Path:
        """The given sequences, as plain FASTA."""
        path = self.scratch / "genome.fa"
        path.write_bytes(self.text)
        return path

    @cached_property
    def excerpt(self) -> Path:
        """A few thousand known bases, for tools that slow a kernel down very much."""
        lines = (line for line in self.text.splitlines() if not line.startswith(b">"))
        bases = b"".join(lines).translate(None, b"Nn")[:6000]
        path = self.scratch / "excerpt.fa"
        path.write_bytes(b">excerpt\n" + bases + b"\n")
        return path

    @cached_property
    def copies(self) -> int:
        """How often the given sequences are repeated to make a whole genome."""
        return max(1, round(self.bases / (len(self.text) - self.text.count(b"\n"))))

    def write_whole_genome(self) -> Path:
        path = self.scratch / "whole.fa"
        with path.open("wb") as file:
            for _ in range(self.copies):
                file.write(self.text)
        return path

    def write_whole_genome_gzipped(self) -> Path:
        """One gzip member, as Ensembl and UCSC publish. The repeated text is compressed only once."""

        def deflate(start: int) -> bytes:
            compressor = zlib.compressobj(wbits=-15)
            piece = self.text[start : start + piece_size]
            return compressor.compress(piece) + compressor.flush(zlib.Z_SYNC_FLUSH)

        piece_size = 4 << 20
        with ThreadPoolExecutor() as threads:
            blocks = b"".join(threads.map(deflate, range(0, len(self.text), piece_size)))
        path = self.scratch / "whole.fa.gz"
        crc = 0
        with path.open("wb") as file:
            file.write(GZIP_HEADER)
            for _ in range(self.copies):
                file.write(blocks)
                crc = zlib.crc32(self.text, crc)
            last_block = zlib.compressobj(wbits=-15).flush()
            file.write(last_block + struct.pack("<II", crc, self.copies * len(self.text) % 2**32))
        return path
