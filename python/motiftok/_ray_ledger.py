"""A Ray job's record of its actors and of its tasks' tries.

Ray Data tries a task again for ever when its worker dies, and its option against that is deprecated.
After a failure it also keeps its actors, and their cores, for as long as the exception lives.
"""

from collections import Counter
from typing import Any

import ray

# The numbers of a genome and of its shard.
Task = tuple[int, int]


class Ledger:
    """It runs as an actor beside the caller, and so outlives the workers."""

    def __init__(self, most_tries: int) -> None:
        self._most_tries = most_tries
        self._tries: Counter[Task] = Counter()
        # This is None once the job has ended.
        self._actors: list[Any] | None = []

    def enrol(self, actor: Any) -> None:
        if self._actors is None:
            raise RuntimeError("the job has ended")
        self._actors.append(actor)

    def may_try(self, task: Task) -> bool:
        self._tries[task] += 1
        return self._tries[task] <= self._most_tries

    def end_job(self) -> list[Task]:
        """Stops every actor, and returns the tasks that ran out of tries."""
        for actor in self._actors or []:
            ray.kill(actor)
        self._actors = None
        return [task for task, tries in self._tries.items() if tries > self._most_tries]
