"""Fits that follow a plan of the caller's own, to show what each part of the usual one is worth."""

import dataclasses

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._data.matrix import Matrix
from softvq._data.opening import hold
from softvq._data.rounded_source import RoundedSource
from softvq._methods.auto.plan import choose_plan, is_worth_rounding
from softvq._methods.auto.sample import sample_size


def configured(vq, **settings):
    """An unfitted estimator like this one, whose `FitConfig` also has these settings."""

    class Configured(type(vq)):
        def _settings(self):
            return super()._settings() | settings

    return Configured(**vq.get_params())


def plan_of(vq, X):
    """The plan that a fit of these rows follows first."""
    matrix = Matrix(X)
    call = vq._checked_call(vq._format_of(matrix), matrix, None, vq.init)
    held, config = hold(call.input_format, matrix, None, ThreadPool(1)), call.config
    rows = RoundedSource(held) if is_worth_rounding(held, config) else held
    data = rows.draw(sample_size(held, rows.metric, config), config.rng)
    return choose_plan(data, config, held.n_rows)


def changed(part, **changes):
    """A plan, or a part of one, with each field of these names changed, however deep it lies."""
    values = {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
    inner = {
        name: changed(value, **changes)
        for name, value in values.items()
        if dataclasses.is_dataclass(value)
    }
    own = {name: value for name, value in changes.items() if name in values}
    return dataclasses.replace(part, **inner | own)


def fit_changed(vq, X, **changes):
    """A fit whose plan has these changes, which must make a difference to it."""
    plan = plan_of(vq, X)
    assert not changes or changed(plan, **changes) != plan
    return configured(vq, plan=changed(plan, **changes)).fit(X)
