"""A range search, a batch of rows at a time, so that it needs little memory beyond its answer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.input_format import InputFormat
from softvq._data.matrix import Matrix
from softvq._search.searcher import Searcher
from softvq._utils.progress import Share

MAX_MATCHES = 2**28  # of a range search, at up to 16 bytes each
# A batch has about so many matches, which are held twice, and so many bytes of rows. It may be as
# large as the codebook in both, since sorting by blocks sorts the codebook again for each batch.
MATCHES_A_BATCH, BATCH_BYTES = 2**19, 2**24
# The size of an answer is foreseen from so many runs of rows, which are a small share of all.
SAMPLED_RUNS, SAMPLED_ONE_IN, MAX_RUN = 16, 128, 8


@dataclass(frozen=True)
class RangeSearch:
    searcher: Searcher
    input_format: InputFormat
    matrix: Matrix
    radius: float
    pool: ThreadPool

    def run(self, progress: Share) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        metric, matches_a_row = self.input_format.metric, self._foreseen_matches_a_row()
        if matches_a_row * self.matrix.n_rows > MAX_MATCHES / 2:
            self._need_room(matches_a_row)
        lims = np.zeros(self.matrix.n_rows + 1, np.int64)
        distances: list[np.ndarray] = [np.empty(0, metric.distance_dtype)]
        indices = [np.empty(0, np.int64)]
        for span, rows in self._batches(matches_a_row):
            room = MAX_MATCHES - int(lims[span.start])
            part = progress.part(span.start / self.matrix.n_rows, span.stop / self.matrix.n_rows)
            if (found := self.searcher.within(rows, self.pool, self.radius, room, part)) is None:
                raise self._too_many(span.stop)
            counts, scores, others = found
            lims[1:][span] = lims[span.start] + np.cumsum(counts)
            distances.append(metric.distances(scores).astype(metric.distance_dtype, copy=False))
            indices.append(others)
        return lims, _joined(distances), _joined(indices)

    def _rows(self, start: int, stop: int) -> np.ndarray:
        return self.input_format.rows(self.matrix, start, stop, self.pool)

    def _view(self, rows: np.ndarray) -> Rows:
        return self.input_format.encoding.view(rows, pool=self.pool)

    def _batches(self, matches_a_row: float) -> Iterator[tuple[slice, Rows]]:
        size, n_rows = len(self.searcher.centers.values), self.matrix.n_rows
        by_bytes = max(size, BATCH_BYTES // self.input_format.encoding.row_bytes)
        step = int(min(by_bytes, max(2 * size, MATCHES_A_BATCH) / max(matches_a_row, 1)))
        for start in range(0, n_rows, step):
            stop = min(start + step, n_rows)
            yield slice(start, stop), self._view(self._rows(start, stop))

    def _foreseen_matches_a_row(self) -> float:
        """From a sample, unless the rows are too few for one. Their answer is then held twice."""
        n_rows, size = self.matrix.n_rows, len(self.searcher.centers.values)
        if n_rows < SAMPLED_RUNS * SAMPLED_ONE_IN and n_rows * size <= MAX_MATCHES:
            return 0
        length = min(MAX_RUN, 1 + n_rows // (SAMPLED_RUNS * SAMPLED_ONE_IN))
        starts = np.linspace(0, n_rows - length, SAMPLED_RUNS).astype(int).tolist()
        sample = self._view(np.concatenate([self._rows(at, at + length) for at in starts]))
        return self.searcher.count_within(sample, self.pool, self.radius) / sample.size

    def _need_room(self, matches_a_row: float) -> None:
        """Count the matches, without keeping them."""
        total = 0
        for span, rows in self._batches(matches_a_row):
            total += self.searcher.count_within(rows, self.pool, self.radius)
            if total > MAX_MATCHES:
                raise self._too_many(span.stop)

    def _too_many(self, n_rows: int) -> ValueError:
        return ValueError(
            f"within radius={self.radius:g}, the first {n_rows:,} rows of X already have more "
            f"matches than the limit of {MAX_MATCHES:,}; use a smaller radius, search fewer rows "
            "at a time, or find groups with softvq.group_within"
        )


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """The parts as one array. Each is freed once it is copied, so the whole is never held twice."""
    whole = np.empty(sum(map(len, parts)), parts[0].dtype)
    end = len(whole)
    while parts:
        part = parts.pop()
        whole[end - len(part) : end] = part
        end -= len(part)
    return whole
