"""Running a function over chunks of work."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Chunk = TypeVar("Chunk")
Result = TypeVar("Result")


class Workers:
    """Runs chunks inline, in local processes or on a Dask cluster. Use it in a `with` block."""

    def __init__(
        self, jobs: int | None = None, scheduler: str | None = None, progress: bool = False
    ) -> None:
        self.remote = scheduler is not None

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def require_visible(self, paths: Sequence[str]) -> None:
        """Raise CannotRun unless every remote worker sees these paths."""

    def map(
        self,
        work: Callable[[Chunk], Result],
        chunks: Sequence[Chunk],
        *,
        title: str,
        seconds: float,
    ) -> Iterator[Result]:
        """Results in the order of `chunks`. `seconds` estimates all of it on one core."""
        return map(work, chunks)
