"""Checks the hand-over of tokens to PyTorch on a GPU, and times it. `gpu-check` runs this.

    python3 gpu_torch.py GENOME

A missing wait shows only if the work that should have been waited for is late, so most checks delay
one stream. The tests run this script on the simulated driver, and see it fail when a wait is lost.
"""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, repeat
from statistics import median
from typing import Any

import torch

import motiftok
from motiftok.torch import Collator, GenomeDataset, Loader, Window

Batch = dict[str, torch.Tensor]
GPU = "cuda:0"
MODES = ["overlap", "non-overlap"]
BATCHES = 6
# More than the number after which the memory of released `DeviceArray`s is used again.
MANY_BATCHES = 40
# BERT-small's pass takes about 96 MiB for a row of 512 tokens, and PyTorch's cache wastes some more.
BYTES_TO_TRAIN_ON_A_ROW = 128 << 20
# For the weights, their gradients, the libraries' work space and the loader's batches.
BYTES_BESIDE_THE_ROWS = 1 << 30


class Trial:
    """Batches of windows, and tokenizers for them. The simulated driver gets tiny ones."""

    def __init__(self, genome: str, **keywords: Any) -> None:
        self.cpus = {
            mode: motiftok.Tokenizer(mode=mode, device="cpu", **keywords) for mode in MODES
        }
        self.gpus = {mode: tokenizer.to(GPU) for mode, tokenizer in self.cpus.items()}
        # In overlap mode all batches have one width, so each fits the memory of the one before.
        self.cpu = self.cpus["overlap"]
        self.gpu = self.gpus["overlap"]
        self.simulated = "Simulated" in self.gpu.engine
        self.rows = 2 if self.simulated else 256
        self.bases = 64 if self.simulated else 512
        dataset = GenomeDataset(genome, self.bases, max_unknown=0.05)
        # A prime stride spreads the windows over the genome.
        spread = (dataset[at * 997 % len(dataset)].data for at in range(2 * BATCHES * self.rows))
        whole = [letters for letters in spread if len(letters) == self.bases]
        self.sequences = whole[: BATCHES * self.rows]
        windows = [Window(letters, at, 0) for at, letters in enumerate(self.sequences)]
        self.batches = [windows[at : at + self.rows] for at in range(0, len(windows), self.rows)]
        self.expected = [Collator(self.cpu)(batch) for batch in self.batches]

    def loader(self, collator: Callable[[list[Window]], Batch], **options: Any) -> Loader:
        """A loader whose batches should equal `expected`."""
        return Loader(self.sequences, collator, self.rows, shuffle=False, **options)


def delay(milliseconds: int = 20) -> None:
    """Holds up the current stream for about that long, and not the host."""
    torch.cuda._sleep(milliseconds * 2_000_000)


def on_a_new_stream() -> Any:
    return torch.cuda.stream(torch.cuda.Stream())


def copy_of(batch: Batch) -> Batch:
    return {name: tensor.clone() for name, tensor in batch.items()}


def letters_of(windows: Sequence[Window]) -> torch.Tensor:
    letters = bytearray(b"".join(window.data for window in windows))
    return torch.frombuffer(letters, dtype=torch.uint8).view(len(windows), -1).to(GPU)


def borrow(
    tokenizer: motiftok.Tokenizer, windows: Sequence[Window], letters: torch.Tensor | None = None
) -> Batch:
    """What a `Collator` gives, but through DLPack, and from `letters` on the GPU if there are any."""
    batch = tokenizer.encode_padded(
        [window.data for window in windows] if letters is None else letters,
        masking=motiftok.Masking(),
        indices=[window.index for window in windows],
    )
    return {name: torch.from_dlpack(array) for name, array in batch.items() if name != "spans"}


def compare(made: Iterable[Batch], expected: Iterable[Batch]) -> None:
    for number, (on_gpu, on_cpu) in enumerate(zip(made, expected, strict=True)):
        for name, tensor in on_cpu.items():
            if not on_gpu[name].is_cuda:
                raise AssertionError(f"{name} of batch {number} is not on the GPU")
            if not torch.equal(on_gpu[name].cpu(), tensor):
                raise AssertionError(f"{name} of batch {number} differs from the CPU's")


def tokens_equal_the_cpus(trial: Trial) -> None:
    for mode, gpu in trial.gpus.items():
        for windows in trial.batches[:2]:
            expected = Collator(trial.cpus[mode], spans=True)(windows)
            compare([Collator(gpu, spans=True)(windows)], [expected])
            del expected["spans"]
            made = [borrow(gpu, windows), borrow(gpu, windows, letters_of(windows))]
            compare(made, [expected, expected])


def letters_that_are_written_late(trial: Trial) -> None:
    with on_a_new_stream():
        letters = letters_of(trial.batches[-1])
        for windows, expected in zip(trial.batches, trial.expected, strict=True):
            source = letters_of(windows)
            delay()
            compare([borrow(trial.gpu, windows, letters.copy_(source))], [expected])


def a_device_array_that_is_written_late(trial: Trial) -> None:
    # Nothing can delay the tokenizer's own stream, but very wide rows make the last one late.
    width = 128 if trial.simulated else 1 << 16
    options: dict[str, Any] = {"max_length": width, "pad_to_max_length": True}
    with on_a_new_stream():
        for windows in trial.batches:
            sequences = [window.data for window in windows]
            expected = trial.cpu.encode_padded(sequences[-1:], **options)["input_ids"][0]
            array = trial.gpu.encode_padded(sequences, **options)["input_ids"]
            last_row = torch.from_dlpack(array)[-1].clone()
            compare([{"input_ids": last_row}], [{"input_ids": torch.from_numpy(expected)}])


def a_device_array_that_is_read_after_its_release(trial: Trial) -> None:
    with on_a_new_stream():
        # The copy's memory is then in the cache, and allocating it waits for nothing.
        copy_of(borrow(trial.gpu, trial.batches[0]))
        batch = borrow(trial.gpu, trial.batches[0])
        delay(500)
        copy = copy_of(batch)
        del batch
        with on_a_new_stream():
            for _ in range(2 * MANY_BATCHES):
                borrow(trial.gpu, trial.batches[1])
        compare([copy], trial.expected[:1])


def a_collator_on_a_stream_that_is_behind(trial: Trial) -> None:
    collator = Collator(trial.gpu)
    with on_a_new_stream():
        copies = []
        for windows in trial.batches:
            # The kernel that writes this batch is late, and so is the copy of the batch before.
            delay()
            batch = collator(windows)
            delay()
            copies.append(copy_of(batch))
            del batch
        compare(copies, trial.expected)


def a_loader_that_is_behind(trial: Trial, device: str | None) -> None:
    def collate(windows: list[Window]) -> Batch:
        delay()
        return Collator(trial.gpu)(windows)

    with on_a_new_stream():
        compare(trial.loader(collate, device=device, prefetch=0), trial.expected)


def a_trainer_that_is_behind(trial: Trial, device: str | None) -> None:
    with on_a_new_stream():
        copies = []
        for batch in trial.loader(Collator(trial.gpu), device=device, prefetch=1):
            delay(50)
            copies.append(copy_of(batch))
        compare(copies, trial.expected)


def batches_made_during_a_graph_capture(trial: Trial, device: str | None) -> None:
    capturing = threading.Event()
    finished = threading.Event()
    # The last batch is the widest, so the tokenizer's buffers grow during the capture.
    sequences = trial.sequences[: trial.rows] * MANY_BATCHES
    sequences[-1] *= 16
    collator = Collator(trial.cpu.to(GPU))

    def collate(windows: list[Window]) -> Batch:
        if windows[0].index > 0:
            capturing.wait(20)
        try:
            return collator(windows)
        finally:
            if windows[-1].index == len(sequences) - 1:
                finished.set()

    loader = partial(Loader, sequences, batch_size=trial.rows, shuffle=False)
    batches = iter(loader(collator=collate, device=device, prefetch=MANY_BATCHES))
    first = next(batches)
    output = first["input_ids"].clone().zero_()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output.copy_(first["input_ids"])
        capturing.set()
        if not finished.wait(20):
            raise AssertionError("the loader made no batches during the capture")
    graph.replay()
    compare([first | {"input_ids": output}, *batches], loader(collator=Collator(trial.cpu)))


def fill_the_cache() -> None:
    """Leaves all the GPU's free memory in PyTorch's cache."""
    torch.cuda.empty_cache()
    held = []
    size = torch.cuda.mem_get_info()[0]
    while size >= 1 << 10 and torch.cuda.mem_get_info()[0] > 0:
        try:
            held.append(torch.empty(size, dtype=torch.uint8, device=GPU))
        except torch.cuda.OutOfMemoryError:
            size //= 2
    if (free := torch.cuda.mem_get_info()[0]) > 64 << 20:
        raise AssertionError(f"the cache could not be filled: {free >> 20} MiB are left")


def a_cache_that_holds_the_whole_gpu(trial: Trial) -> None:
    # So many windows make the tokenizer's buffers grow.
    windows = list(chain(*trial.batches))
    expected = Collator(trial.cpu)(windows)
    try:
        fill_the_cache()
        tokenizer = trial.cpu.to(GPU)
        # The first use opens the GPU.
        tokenizer.encode("ACGT")
        fill_the_cache()
        compare([Collator(tokenizer)(windows)], [expected])
        fill_the_cache()
        compare([borrow(tokenizer, windows)], [expected])
    finally:
        torch.cuda.empty_cache()


# A ruined capture can leave PyTorch unable to go on, so those checks come last.
CHECKS: dict[str, Callable[[Trial], None]] = {
    "tokens equal the CPU's": tokens_equal_the_cpus,
    "letters written late": letters_that_are_written_late,
    "DeviceArray written late": a_device_array_that_is_written_late,
    "DeviceArray read after its release": a_device_array_that_is_read_after_its_release,
    "Collator on a stream that is behind": a_collator_on_a_stream_that_is_behind,
    "Loader behind, with a device": partial(a_loader_that_is_behind, device=GPU),
    "Loader behind, with no device": partial(a_loader_that_is_behind, device=None),
    "trainer behind, with a device": partial(a_trainer_that_is_behind, device=GPU),
    "trainer behind, with no device": partial(a_trainer_that_is_behind, device=None),
    "full PyTorch cache": a_cache_that_holds_the_whole_gpu,
    "graph capture, with a device": partial(batches_made_during_a_graph_capture, device=GPU),
    "graph capture, with no device": partial(batches_made_during_a_graph_capture, device=None),
}


def summarize(name: str, value: str) -> None:
    print(f"summary: {name} | {value}", flush=True)


def milliseconds(trial: Trial, work: Callable[[], object], repeats: int) -> float:
    """The median time until the work is done on the current stream, after a warm-up."""
    repeats = 1 if trial.simulated else repeats
    times = []
    for _ in range(repeats // 4 + 1 + repeats):
        began = time.perf_counter()
        work()
        torch.cuda.current_stream().synchronize()
        times.append(time.perf_counter() - began)
    return 1e3 * median(times[-repeats:])


def report_time(trial: Trial, name: str, work: Callable[[], object], repeats: int = 200) -> None:
    value = f"{milliseconds(trial, work, repeats):.3f} ms"
    summarize(name, "simulated, so not timed" if trial.simulated else value)


def time_batches(trial: Trial) -> None:
    windows = trial.batches[0]
    letters = letters_of(windows)
    for mode, gpu in trial.gpus.items():
        name = f"batch of {trial.rows} x {trial.bases}, {mode}"
        report_time(trial, f"{name}, Collator", partial(Collator(gpu), windows))
        report_time(trial, f"{name}, DLPack", partial(borrow, gpu, windows))
        report_time(trial, f"{name}, letters on the GPU", partial(borrow, gpu, windows, letters))


def rows_that_fit(most: int, free_bytes: int) -> int:
    """Halves `most` until a training step has room, or one row is left."""
    rows = most
    while rows > 1 and BYTES_BESIDE_THE_ROWS + rows * BYTES_TO_TRAIN_ON_A_ROW > free_bytes:
        rows //= 2
    return rows


def time_training(trial: Trial) -> None:
    """Times BERT-small's forward and backward pass, with and without tokenizing beside it."""
    torch.cuda.empty_cache()
    rows = rows_that_fit(trial.rows, torch.cuda.mem_get_info()[0])
    has_bfloat16 = trial.simulated or torch.cuda.get_device_capability() >= (8, 0)
    # The simulated driver runs none of PyTorch's kernels.
    device = torch.device("cpu" if trial.simulated else GPU)
    width = 16 if trial.simulated else 512
    tokens = len(trial.gpu.vocabulary)
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = torch.nn.Sequential(
        torch.nn.Embedding(tokens, width),
        torch.nn.TransformerEncoder(layer, 6),
        torch.nn.Linear(width, tokens),
    ).to(device)

    def step(batch: Batch) -> None:
        with torch.autocast(device.type, torch.bfloat16 if has_bfloat16 else torch.float16):
            logits = model(batch["input_ids"].to(device)).flatten(0, 1)
            loss = torch.nn.functional.cross_entropy(logits, batch["labels"].to(device).flatten())
        loss.backward()

    kept = Collator(trial.gpu)(trial.batches[0][:rows])
    name = f"BERT-small step of {rows} x {trial.bases}"
    report_time(trial, f"{name}, on a kept batch", partial(step, kept), 20)
    sequences = list(chain(*repeat(trial.sequences, 6)))
    batches = iter(Loader(sequences, Collator(trial.gpu), rows, device=GPU))
    report_time(trial, f"{name}, fed by a Loader", lambda: step(next(batches)), 20)


def passes(name: str, work: Callable[[Trial], None], trial: Trial) -> bool:
    try:
        work(trial)
        torch.cuda.synchronize()
    except Exception as error:
        traceback.print_exc()
        first_line = str(error).partition("\n")[0]
        summarize(name, f"FAILED: {type(error).__name__}: {first_line}")
        return False
    return True


def run(trial: Trial) -> bool:
    """Returns whether all went well. A failure does not stop the later steps."""
    summarize("PyTorch", f"{torch.__version__}, with {trial.gpu.engine}")
    outcomes = [
        passes("timing batches", time_batches, trial),
        passes("timing training", time_training, trial),
    ]
    for name, check in CHECKS.items():
        # The first round loads kernels and allocates, and either may wait where we forgot to.
        outcomes.append(passes(name, check, trial) and passes(name, check, trial))
        if outcomes[-1]:
            summarize(name, "passed")
    return all(outcomes)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python3 gpu_torch.py GENOME")
    sys.exit(0 if run(Trial(sys.argv[1])) else 1)
