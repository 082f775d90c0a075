"""Batches on a GPU under `DataLoader(pin_memory=True)`, which `Trainer` sets by default."""

from typing import Any

import torch


class DeviceBatch(dict[str, Any]):
    """A `DataLoader` asks this to pin itself. Of a plain dict it pins every tensor, and fails on a GPU's."""

    def pin_memory(self) -> "DeviceBatch":
        pinned = DeviceBatch(self)
        for name, value in self.items():
            if isinstance(value, torch.Tensor) and not value.is_cuda:
                pinned[name] = value.pin_memory()
        return pinned

    def __or__(self, other: Any) -> Any:
        return DeviceBatch(super().__or__(other))


def pinnable(batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return DeviceBatch(batch) if batch["input_ids"].is_cuda else batch
