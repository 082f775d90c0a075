"""Times the BPE fallback on one thread, beside k-mers and beside Hugging Face's tokenizer."""

import argparse
import os
import tempfile
import time
from pathlib import Path

from harness import known_bases, process_rate
from tokenizers import Tokenizer


def hugging_face_rate(vocabulary: str, bases: str) -> float:
    tokenizer = Tokenizer.from_file(vocabulary)
    windows = [bases[start : start + 512] for start in range(0, len(bases), 512)]
    began = time.perf_counter()
    tokenizer.encode_batch(windows, add_special_tokens=False)
    return len(bases) / (time.perf_counter() - began) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path, help="plain FASTA")
    parser.add_argument("vocabulary", help="a BPE tokenizer.json")
    arguments = parser.parse_args()
    os.environ |= {"RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    bases = known_bases(arguments.fasta)[:20_000_000]
    print("| | Mbp/s |\n|---|---|")
    for name, text, flags in [
        ("motif-k6-ov", bases, []),
        ("motif-bpe-ov", bases, []),
        ("motif-bpe-no", bases, []),
        ("bpe-no", bases, []),
        ("bpe-no, on poly-A", "A" * len(bases), []),
        ("bpe-no, in windows of 512", bases, ["--window", "512"]),
    ]:
        with tempfile.NamedTemporaryFile("w") as fasta:
            print(">bases", text, sep="\n", file=fasta, flush=True)
            variant = ["--variant", name.split(",")[0], "--bpe", arguments.vocabulary]
            print(f"| {name} | {process_rate(Path(fasta.name), variant + flags):.3g} |")
    print(
        f"| Hugging Face, the same windows | {hugging_face_rate(arguments.vocabulary, bases):.3g} |"
    )


if __name__ == "__main__":
    main()
