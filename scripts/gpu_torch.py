"""Checks the hand-over of tokens to PyTorch on a real GPU, and times it. `gpu-check` runs this."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import motiftok
from motiftok.torch import Collator, GenomeDataset, Loader


def tensors(tokenizer: motiftok.Tokenizer, windows: Any) -> dict[str, torch.Tensor]:
    batch = tokenizer.encode_padded(windows, masking=motiftok.Masking())
    return {name: torch.from_dlpack(array) for name, array in batch.items()}


def check(name: str, made: dict[str, torch.Tensor], expected: dict[str, torch.Tensor]) -> None:
    if not all(
        made[key].is_cuda and torch.equal(made[key].cpu(), expected[key]) for key in expected
    ):
        sys.exit(f"{name}: the GPU's tensors differ from the CPU's")


def milliseconds(work: Callable[[], object], repeats: int = 200) -> float:
    work()
    began = time.perf_counter()
    for _ in range(repeats):
        work()
        torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - began) / repeats


def main() -> None:
    dataset = GenomeDataset(sys.argv[1], 512, max_unknown=0.05)
    windows = [dataset[index].data for index in range(256)]
    letters = (
        torch.frombuffer(bytearray(b"".join(windows)), dtype=torch.uint8).view(256, 512).cuda()
    )
    for mode in ["non-overlap", "overlap"]:
        cpu, gpu = (motiftok.Tokenizer(mode=mode, device=device) for device in ["cpu", "cuda:0"])
        kept, expected = tensors(gpu, windows), tensors(cpu, windows)
        with torch.cuda.stream(torch.cuda.Stream()):
            for shift in range(100):
                # The roll is still queued when the tokenizer is called.
                check(
                    "letters on the device",
                    tensors(gpu, letters.roll(-shift, 0)),
                    tensors(cpu, windows[shift:] + windows[:shift]),
                )
        check("a kept batch", kept, expected)
        loaders = (
            Loader(dataset, Collator(gpu), 64, device="cuda:0"),
            Loader(dataset, Collator(cpu), 64),
        )
        for _, made, plain in zip(range(50), *loaders, strict=False):
            check("the loader", made, plain)
        latency, resident = (
            milliseconds(partial(tensors, gpu, given)) for given in [windows, letters]
        )
        print(
            f"{mode}: 256 x 512 in {latency:.3f} ms from the host, and {resident:.3f} ms from the device"
        )

    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
    size = len(gpu.vocabulary)
    model = torch.nn.Sequential(
        torch.nn.Embedding(size, 512),
        torch.nn.TransformerEncoder(layer, 6),
        torch.nn.Linear(512, size),
    ).cuda()

    def step() -> None:
        with torch.autocast("cuda", torch.bfloat16):
            logits = model(kept["input_ids"]).flatten(0, 1)
            torch.nn.functional.cross_entropy(logits, kept["labels"].flatten()).backward()

    print(f"That is {latency / milliseconds(step, 10):.2%} of a BERT-small step.")


if __name__ == "__main__":
    main()
