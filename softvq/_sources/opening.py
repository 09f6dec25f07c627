"""Choosing where the rows stay during a fit."""

from softvq._core.team import Team
from softvq._input.forms import Form
from softvq._input.table import Table
from softvq._input.weights import Weights
from softvq._limits import MOST_ROWS_HELD
from softvq._sources.source import Source, TrainingSet
from softvq._sources.stream import Stream

HELD_BYTES = 2**28


def hold(form: Form, table: Table, weights: Weights | None, team: Team) -> TrainingSet:
    if table.n_rows > MOST_ROWS_HELD:
        raise ValueError(
            f"this method holds every row and is limited to {MOST_ROWS_HELD:,}, but X has "
            f'{table.n_rows:,}; use method="auto" or "gla"'
        )
    rows = form.rows(table, 0, table.n_rows, team)
    return TrainingSet(form.space, rows, weights.run(0, table.n_rows) if weights else None, team)


def open_source(
    form: Form, table: Table, weights: Weights | None, team: Team, most_held: int | None
) -> Source:
    """Rows are held up to `most_held` or, by default, while that takes little memory."""
    if table.lazy:
        from softvq._sources.cluster import Cluster

        return Cluster(form, table, weights, team)
    if most_held is None:  # collapsing them takes a second copy and about 40 bytes a row
        most_held = HELD_BYTES // (2 * form.space.row_bytes + 40)
    if table.n_rows <= most_held:
        return hold(form, table, weights, team)
    return Stream(form, table, weights, team)
