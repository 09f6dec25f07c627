"""Hartigan's method (Hartigan & Wong 1979), annealed: single real rows move between cells.

A row of weight w adds w W / (W + w) times its squared distance to the error of a cell of weight W
that it joins, so each move is priced exactly. A sweep with C candidate cells for each row takes
O(N C D) time, and O(C + D) memory.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint64_t

from softvq._core.rows.reals cimport RealRows
from softvq._core.runtime.cpu cimport Kernels, RealRow, active
from softvq._core.runtime.rng cimport decay, random_unit

import numpy as np

cdef Py_ssize_t SWEPT_VALUES_AT_ONCE = 2**22  # Ctrl-C is noticed after this many.
cdef double MAX_MOVE_HEAT = 8  # A cell so many temperatures above the least cost is never drawn.


def sweep(
    RealRows rows,
    const int32_t[:, ::1] candidates,
    int32_t[::1] labels,
    double[:, ::1] means,
    double[::1] weights,
    double temperature,
    uint64_t seed,
):
    """Offer each row its candidates, by the Boltzmann rule; at temperature 0, take the best.

    Costs, and so the temperature, are per unit of the row's weight.
    Labels, means and weights are updated in place. No cell is emptied. Returns the moves made.
    """
    cdef const Kernels* kernels = active()
    cdef int dim = rows.dim, n = candidates.shape[1], c, option
    cdef double[::1] x = np.empty(rows.width), costs = np.empty(n)
    cdef double w, own, least, limit, total, chance, step_a, step_b
    cdef Py_ssize_t i, moves = 0
    cdef int32_t a, b, chosen
    cdef RealRow row
    cdef Py_ssize_t period = 1 + SWEPT_VALUES_AT_ONCE // (dim + 16)
    with nogil:
        for i in range(rows.size):
            if i % period == period - 1:
                with gil:
                    PyErr_CheckSignals()
            a, w = labels[i], rows.weight(i)
            if weights[a] <= w:
                continue
            rows.prefetch(min(i + 1, rows.size - 1))
            row = rows.real_row(i)
            kernels.widen(&row, &x[0])
            own = kernels.square_gap(&x[0], 1, &means[a, 0], 1, dim) * weights[a] / (weights[a] - w)
            least, chosen = own, a
            for option in range(n):
                b = candidates[i, option]
                if b != a:
                    costs[option] = kernels.square_gap(&x[0], 1, &means[b, 0], 1, dim)
                    costs[option] = costs[option] * weights[b] / (weights[b] + w)
                    if costs[option] < least:
                        least, chosen = costs[option], b
            if temperature > 0:  # a weighted draw in one pass
                limit = least + MAX_MOVE_HEAT * temperature
                total = decay((own - least) / temperature) if own < limit else 0
                chosen = a if total > 0 else chosen
                for option in range(n):
                    if candidates[i, option] != a and costs[option] < limit:
                        chance = decay((costs[option] - least) / temperature)
                        total += chance
                        if random_unit(&seed) * total < chance:
                            chosen = candidates[i, option]
            if chosen != a:
                labels[i] = b = chosen
                weights[a] -= w
                weights[b] += w
                step_a, step_b = w / weights[a], w / weights[b]
                for c in range(dim):
                    means[a, c] -= step_a * (x[c] - means[a, c])
                    means[b, c] += step_b * (x[c] - means[b, c])
                moves += 1
    return moves
