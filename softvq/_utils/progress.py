"""Progress, for a callable or as a bar that needs no extra."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Progress = Callable[[int, int], object]
WIDTH = 30
PERMILLE = 1000


class Reporter:
    """Passes on (done, total). Methods may revise the total, but `done` never falls, and the two
    are equal only at the end."""

    def __init__(self, progress: Any) -> None:
        if not (callable(progress) or progress is None or isinstance(progress, bool | np.bool_)):
            raise ValueError(f"progress must be True, False or a callable, not {progress!r}")
        self._show: Progress | None = (
            progress if callable(progress) else self._draw if progress else None
        )
        self._done, self._percent = 0, -1

    def __call__(self, done: int, total: int) -> None:
        if self._show and done >= self._done:
            self._done = done
            self._show(done, max(total, done + 1))

    def finish(self) -> None:
        if self._show:
            self._show(self._done + 1, self._done + 1)

    def _draw(self, done: int, total: int) -> None:
        percent = 100 * done // total
        if percent > self._percent:
            self._percent = percent
            bar = ("#" * (WIDTH * percent // 100)).ljust(WIDTH)
            end = "\n" if done == total else ""
            print(f"\rsoftvq [{bar}] {percent:3d}%", end=end, file=sys.stderr, flush=True)


class Share:
    """Progress as the share of a job that is done, from 0 to 1. A job may be a part of another."""

    def __init__(self, reporter: Reporter | None = None, start: float = 0, end: float = 1) -> None:
        self._reporter, self._start, self._length = reporter, start, end - start
        self.done = 0.0

    def __call__(self, done: float) -> None:
        self.done = done
        if self._reporter:
            whole = self._start + done * self._length
            self._reporter(min(int(whole * PERMILLE), PERMILLE - 1), PERMILLE)

    def part(self, start: float, end: float) -> "Share":
        return Share(self._reporter, *(self._start + at * self._length for at in (start, end)))


@contextlib.contextmanager
def reporting(progress: Any) -> Iterator[Share]:
    """A whole job's share, for a user's `progress`. The job is done when the block ends."""
    reporter = Reporter(progress)
    yield Share(reporter)
    reporter.finish()
