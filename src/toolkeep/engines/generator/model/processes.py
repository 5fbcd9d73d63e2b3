"""The processes of one run. With one process every method is trivial, so callers never ask how many."""

import atexit
import os
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from toolkeep.errors import ToolkeepError

T = TypeVar("T")


class Processes:
    def __init__(self) -> None:
        launched = int(os.environ.get("WORLD_SIZE", "1"))
        # Without cpu=True, Accelerate lets each of torchrun's CPU processes train alone, and says nothing.
        on_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true"
        state = PartialState(cpu=on_cpu or (launched > 1 and not torch.cuda.is_available()))
        self.rank: int = state.process_index
        self.size: int = state.num_processes
        self.device: torch.device = torch.device("cpu") if state.device.type == "cpu" else state.device
        if self.size != launched and launched > 1:
            raise ToolkeepError(
                f"{launched} processes were launched but {self.size} joined; start them with torchrun"
            )
        if self.size > 1:
            atexit.register(state.destroy_process_group)

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def share(self, value: T) -> T:
        """The main process's value."""
        shared: T = broadcast_object_list([value])[0] if self.size > 1 else value
        return shared

    def on_main(self, work: Callable[[], T]) -> T:
        """Do `work` in the main process alone. Every process gets its result, or raises its error."""
        outcome: Any = None
        if self.is_main:
            try:
                outcome = work()
            except ToolkeepError as error:
                outcome = error
        result: T = self.share(outcome)
        if isinstance(result, ToolkeepError):
            raise result
        return result

    def gather(self, values: list[T]) -> list[T]:
        """Every process's list, joined in the order of their ranks."""
        return list(gather_object(values)) if self.size > 1 else values

    def sum(self, values: torch.Tensor) -> torch.Tensor:
        if self.size > 1:
            values = values.to(self.device, copy=True)
            dist.all_reduce(values)
        return values

    def any(self, flag: bool) -> bool:
        return bool(self.sum(torch.tensor(int(flag))))


@cache
def processes() -> Processes:
    return Processes()
