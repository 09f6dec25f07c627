"""The methods by name, and what each needs. A new method is one file, and one line here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from softvq._methods import gla, lbg, mlbg, pnn, sa, split
from softvq._methods.auto import run, sample
from softvq._methods.config import FitConfig
from softvq._metrics.base import Metric, Trait
from softvq._utils.checks import choice


@dataclass(frozen=True)
class Method:
    design: Callable[[Any, FitConfig], np.ndarray]
    needs: tuple[Trait, ...]  # of the metric
    streams: bool = False  # it asks only what a `Source` offers, so the rows may be anywhere
    takes_start: bool = False
    takes_entries: bool = False  # It trains on a sparse matrix without making rows dense.
    takes_effort: bool = False
    finds_medoids: bool = False
    max_held_rows: Callable[[Metric, FitConfig], int] | None = None  # if it trains on a sample


METHODS = {
    "auto": Method(
        run.design,
        (),
        streams=True,
        takes_start=True,
        takes_entries=True,
        takes_effort=True,
        finds_medoids=True,
        max_held_rows=sample.max_held_rows,
    ),
    "gla": Method(gla.design, (Trait.SUMS,), streams=True, takes_start=True),
    "sa": Method(sa.design, (Trait.SUMS,), streams=True, takes_start=True, takes_effort=True),
    "pnn": Method(pnn.design, (Trait.SUMS,)),
    "split": Method(split.design, (Trait.SUMS,)),
    "lbg": Method(lbg.design, (Trait.SUMS, Trait.REALS), streams=True),
    "mlbg": Method(mlbg.design, (Trait.SUMS, Trait.REALS)),
}


def methods_for(metric: Metric) -> list[str]:
    """The names of the methods that work under this metric."""
    return [name for name, method in METHODS.items() if metric.traits.issuperset(method.needs)]


def find_method(name: Any, metric: Metric) -> Method:
    """The method of this name, or an error that says why it cannot work under the metric."""
    method = METHODS.get(name) if isinstance(name, str) else None
    if method is None:
        return METHODS[choice("method", name, methods_for(metric))]
    if lacking := [need for need in method.needs if need not in metric.traits]:
        raise ValueError(
            f"method={name!r} needs {lacking[0].value}, which metric={metric.name!r} does not "
            f"have; method must be one of {', '.join(map(repr, methods_for(metric)))}"
        )
    return method


def checked_method(config: FitConfig, metric: Metric) -> Method:
    """`find_method`, for a fit whose kind of centroid must suit the method and the metric too."""
    method = find_method(config.method, metric)
    if config.medoids and not method.finds_medoids:
        usable = " or ".join(repr(name) for name, other in METHODS.items() if other.finds_medoids)
        raise ValueError(
            f'centroids="medoid" cannot be combined with method={config.method!r}; '
            f"method must be {usable}"
        )
    if config.medoids and metric.encoding.has_gaps:
        raise ValueError(
            'centroids="medoid" cannot be combined with missing="ignore", since a codevector can '
            "have no gaps; fill the gaps, or leave out the rows that have any"
        )
    return method
