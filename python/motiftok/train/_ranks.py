"""The processes of a run: one, or several under torchrun."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import distributed
from tqdm import tqdm

from .._errors import Error

Returned = TypeVar("Returned")


def are_joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def rank() -> int:
    return distributed.get_rank() if are_joined() else 0


def count() -> int:
    return distributed.get_world_size() if are_joined() else 1


def join() -> torch.device:
    """Joins the other processes, if there are any. Returns this one's device."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not are_joined():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def leave() -> None:
    if are_joined():
        distributed.destroy_process_group()


def on_first(work: Callable[[], Returned]) -> Returned:
    """Does the work in the first process once all have come here. All get its result, or its error."""
    if not are_joined():
        return work()
    distributed.barrier()
    outcome: list[Any] = [None, None]
    if rank() == 0:
        try:
            outcome[0] = work()
        except (Error, OSError) as error:
            outcome[1] = error
    distributed.broadcast_object_list(outcome)
    result: Returned = outcome[0]
    if outcome[1] is not None:
        raise outcome[1]
    return result


def say(text: str) -> None:
    """Prints a line of progress once, above any bar."""
    if rank() == 0:
        tqdm.write(text, file=sys.stderr)
