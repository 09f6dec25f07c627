"""Searching for codes of several parts: one for each subspace, or one for each stage."""

import functools

import numpy as np

from softvq._core.rows.base import Rows
from softvq._core.rows.columns import to_reals
from softvq._core.rows.linear_map import inner_products
from softvq._core.rows.reals import RealRows
from softvq._core.runtime.thread_pool import ThreadPool
from softvq._core.search.beam import BeamTables
from softvq._core.search.subspaces import NarrowSubspaces
from softvq._encodings.centers import Codevectors
from softvq._encodings.frame import Frame
from softvq._encodings.reals import Reals
from softvq._metrics.euclidean import Euclidean
from softvq._search.routes import are_searched_together, is_beam_rounded
from softvq._search.searcher import Searcher


def squared_error(vectors: np.ndarray) -> Euclidean:
    """The metric of the parts of a code. Under cosine, only whole rows have unit length."""
    return Euclidean(Reals(vectors.shape[-1], vectors.dtype))


def _searcher(vectors: np.ndarray) -> Searcher:
    return Searcher(squared_error(vectors), Codevectors(vectors), is_kept=True)


def _values(rows: Rows, pool: ThreadPool) -> np.ndarray:
    return rows.array if rows.is_plain else to_reals(rows, float, pool)


class SubspaceSearcher:
    """Codevector j of a subspace is that subspace's columns of `vectors[j]`."""

    def __init__(self, vectors: np.ndarray, spans: np.ndarray) -> None:
        self._vectors, self._spans = vectors, spans

    @functools.cached_property
    def _together(self) -> NarrowSubspaces:
        return NarrowSubspaces(self._vectors, self._spans, ThreadPool(1))

    @functools.cached_property
    def _apart(self) -> list[Searcher]:
        return [_searcher(self._vectors[:, start:stop].copy()) for start, stop in self._spans]

    def nearest(self, rows: Rows, pool: ThreadPool) -> np.ndarray:
        """Each row's nearest codevector in each subspace; the lowest on a tie."""
        if are_searched_together(len(self._vectors), self._spans[0, 1], rows.size):
            codes = self._together.nearest(rows, pool)
        else:
            codes = np.full((rows.size, len(self._spans)), -1, np.int32)
        if codes.min(initial=0) < 0:
            values = _values(rows, pool)
            for part in np.flatnonzero(codes.min(axis=0) < 0):
                searcher, left = self._apart[part], codes[:, part] < 0
                subspace = searcher.metric.encoding.view(values[left, slice(*self._spans[part])])
                codes[left, part] = searcher.nearest(subspace, pool)[0][:, 0]
        return codes


class RotatedSearcher:
    """The same for `rows @ rotation.T`, which is worked out in float32 about the codevectors."""

    def __init__(self, vectors: np.ndarray, spans: np.ndarray, rotation: np.ndarray) -> None:
        pool, rotated = ThreadPool(1), Frame.of(vectors)
        centre = inner_products(rotated.centre[None], rotation.T, pool).astype(vectors.dtype)
        rotated = rotated._replace(centre=inner_products(centre, rotation, pool)[0])
        self._map = rotated._replace(centre=centre[0]).onto(rotation)
        self._searcher = SubspaceSearcher(rotated.into(vectors), spans)

    def nearest(self, rows: Rows, pool: ThreadPool) -> np.ndarray:
        rotated = self._map.apply(rows, pool)
        return self._searcher.nearest(squared_error(rotated).encoding.view(rotated), pool)


class BeamSearcher:
    """For `stages[stage, codevector]`. The first stage is searched exactly, since its codevectors
    may be far from the centre and near each other.

    With `may_round`, the others may be scored by bytes, for rows whose error dwarfs the rounding.
    """

    def __init__(self, stages: np.ndarray, may_round: bool = False) -> None:
        self._stages, self._first = stages, _searcher(stages[0])
        self._rounds = may_round and is_beam_rounded(*stages.shape[1:])
        self._tables: dict[bool, BeamTables] = {}

    def search(self, rows: Rows, pool: ThreadPool, beam: int, kept: int = 1) -> np.ndarray:
        """Up to `kept` of the best codes that the beam finds, as [row, choice, stage]."""
        return self.measured(rows, pool, beam, kept)[0]

    def measured(
        self, rows: Rows, pool: ThreadPool, beam: int, kept: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same codes, and the squared error of each row's best, as the search reckoned it."""
        count, size, dim = self._stages.shape
        kept = min(kept, size)
        width = kept if count == 1 else min(beam, size)
        firsts, gaps = self._first.nearest(rows, pool, width, measure=True)
        if count == 1:
            return firsts.astype(np.int32)[:, :, None], gaps[:, 0]
        tables = self._made(self._rounds, pool)
        codes, errors, rough = tables.search(rows, firsts, gaps, beam, kept, pool)
        if len(rough):
            again = RealRows(_values(rows, pool)[rough], dim), firsts[rough], gaps[rough]
            tables = self._made(False, pool)
            codes[rough], errors[rough], _ = tables.search(*again, beam, kept, pool)
        return codes, errors

    def _made(self, rounds: bool, pool: ThreadPool) -> BeamTables:
        if rounds not in self._tables:
            first, later = self._stages[0], self._stages[1:]
            frame = Frame.of(first, float(np.abs(later).max()))
            scaled = (later * np.float64(frame.scale)).astype(np.float32)
            stages = np.vstack([frame.into(first)[None], scaled])
            self._tables[rounds] = BeamTables(stages, *frame, rounds, pool)
        return self._tables[rounds]
