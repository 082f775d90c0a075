"""Checks, times, profiles and tunes the CUDA engine. It changes no setting of the GPU.

The steps run most valuable first, each under a time limit, and a failure does not stop the rest.
gpu-check-reports.tar.gz and gpu-check-summary.md are brought up to date after each. The exit
status is 1 after a failure, and else 3 if time ran out.
"""

import argparse
import os
import shlex
import signal
import sys
import tarfile
import tempfile
import time
import traceback
from pathlib import Path
from typing import Dict, Tuple

from gpu_steps import STEPS, Step
from gpu_workbench import Failed, OutOfTime, Skipped, Workbench

ARCHIVE = "gpu-check-reports.tar.gz"
SUMMARY = "gpu-check-summary.md"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="gpu-check/run",
        description=__doc__,
        epilog="steps:\n" + "\n".join(f"  {step.name:<11} {step.run.__doc__}" for step in STEPS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("genome", type=Path, help="FASTA, plain or gzipped; its first 128 MB are used")
    add("-o", "--output", type=Path, default=Path(), metavar="FOLDER", help="where reports go")
    add("--steps", default="", metavar="LIST", help="run only these, such as kernel,sweep")
    add("--minutes", type=float, default=9, help="the limit for all steps together (9)")
    add("--seconds", type=float, default=1, help="about how long one `bench` times an engine (1)")
    add("--bases", type=float, default=3.1e9, help="the size of the whole genome (3.1e9)")
    add("--repeats", type=int, default=3, help="timed runs of the whole genome, after one more (3)")
    add("--flags", default="", help="the tokenizer's flags, as in --flags='--motifs h12.meme'")
    arguments = parser.parse_args()
    names = [name for name in arguments.steps.split(",") if name]
    unknown = set(names) - {step.name for step in STEPS}
    if unknown:
        parser.error(f"there is no step {', '.join(sorted(unknown))}; --help lists them")
    if not arguments.genome.is_file():
        parser.error(f"{arguments.genome} is not a file")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    arguments.steps = [step for step in STEPS if step.name in names or not names]
    return arguments


def run_step(step: Step, workbench: Workbench, report: Path, deadline: float) -> str:
    """Returns the verdict."""
    began = time.monotonic()
    if began >= deadline:
        return "not run: out of time"
    print(f"\n== {step.name}", flush=True)
    with report.open("w", buffering=1, encoding="utf-8", errors="replace") as workbench.log:
        workbench.deadline = min(deadline, began + step.seconds)
        try:
            step.run(workbench)
        except Skipped as why:
            return f"skipped: {why}"
        except Failed as why:
            if isinstance(why, OutOfTime) and workbench.deadline == deadline:
                return "not run to its end: out of time"
            return f"FAILED: {why}"
        except Exception as error:
            # A fault of this script must not cost the other steps their time on the GPU.
            traceback.print_exc(file=workbench.log)
            return f"FAILED: {error!r}"
    return f"passed in {time.monotonic() - began:.0f} s"


def table(heading: Tuple[str, str], rows: Dict[str, str]) -> str:
    def line(cells: Tuple[str, str]) -> str:
        # A cell of a Markdown table can hold neither a line break nor a bare bar.
        escaped = [" ".join(cell.split()).replace("|", "\\|") for cell in cells]
        return "| " + " | ".join(escaped) + " |"

    return "\n".join([line(heading), "|---|---|", *map(line, rows.items())])


def publish(workbench: Workbench, verdicts: Dict[str, str], reports: Path, output: Path) -> str:
    """Writes the summary and the archive, and returns the summary."""
    parts = [table(("Figure", "Value"), workbench.figures), table(("Step", "Verdict"), verdicts)]
    if workbench.simulated:
        parts.insert(0, "**The driver is simulated: these are not the times of any GPU.**")
    summary = "\n\n".join(parts) + "\n"
    for folder in [reports, output]:
        (folder / SUMMARY).write_text(summary, encoding="utf-8", errors="replace")
    partial = output / f".{ARCHIVE}.partial"
    with tarfile.open(partial, "w:gz") as archive:
        archive.add(str(reports), "gpu-check-reports")
    os.replace(partial, output / ARCHIVE)
    return summary


def main() -> int:
    arguments = parse_arguments()
    deadline = time.monotonic() + 60 * arguments.minutes
    arguments.output.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    verdicts = {step.name: "not run" for step in arguments.steps}
    with tempfile.TemporaryDirectory() as folder:
        reports = Path(folder, "reports")
        reports.mkdir()
        workbench = Workbench(
            bundle=Path(__file__).resolve().parent,
            scratch=Path(folder),
            source=arguments.genome,
            flags=shlex.split(arguments.flags),
            seconds=arguments.seconds,
            bases=int(arguments.bases),
            repeats=arguments.repeats,
        )
        try:
            for step in arguments.steps:
                # This is the verdict that stays on disk if the script is killed during the step.
                verdicts[step.name] = "FAILED: interrupted"
                publish(workbench, verdicts, reports, arguments.output)
                report = reports / f"{step.name}.txt"
                verdicts[step.name] = run_step(step, workbench, report, deadline)
                print(f"{step.name}: {verdicts[step.name]}", flush=True)
        except KeyboardInterrupt:
            pass
        print("\n" + publish(workbench, verdicts, reports, arguments.output))

    left = [name for name, verdict in verdicts.items() if verdict.startswith("not run")]
    if left:
        print(f"To do the rest, run this again with another -o, and --steps {','.join(left)}")
    if any(verdict.startswith("FAILED") for verdict in verdicts.values()):
        return 1
    return 3 if left else 0


if __name__ == "__main__":
    sys.exit(main())
