"""Whether a loader makes the batches that a model was trained on."""

from collections.abc import Iterator
from typing import Any

from torch.utils.data import ConcatDataset, DataLoader, Subset

from .._description import check_objective, check_species, check_tokenizer, description_of
from .._errors import SettingError
from .._stores import Alignment
from ..torch import Collator, Loader, Mixture, StoreDataset


def check_batches(config: Any, batches: object) -> None:
    """Bare tensors do not say how they were made, so only a `Loader` or a `DataLoader` can be refused."""
    description = description_of(config)
    if description.predict == "classes":
        raise SettingError("the model is a classifier, and not a masked language model")
    dataset: Any
    if isinstance(batches, Loader):
        dataset, collator = batches._dataset, batches._collator
    elif isinstance(batches, DataLoader):
        dataset, collator = batches.dataset, batches.collate_fn
    else:
        return
    # An `AlignmentCollator` has a `Collator` inside.
    collator = getattr(collator, "_collate", collator)
    if isinstance(collator, Collator):
        if collator._given is not None:
            check_tokenizer(description.tokenizer, collator._given.hash)
        if (masking := collator._request.masking) is not None and masking.predict is not None:
            check_objective(config, masking.predict)
    for part in _parts(dataset):
        if isinstance(part, StoreDataset):
            check_tokenizer(description.tokenizer, part.store.tokenizer_hash)
        elif isinstance(getattr(part, "alignment", None), Alignment):
            check_species(config, part.alignment)


def _parts(dataset: Any) -> Iterator[Any]:
    """The datasets under any wrappers that split or join them."""
    if isinstance(dataset, Subset):
        yield from _parts(dataset.dataset)
    elif isinstance(dataset, ConcatDataset):
        for part in dataset.datasets:
            yield from _parts(part)
    elif isinstance(dataset, Mixture):
        yield from (whole for whole, _ in dataset._parts)
    else:
        yield dataset
