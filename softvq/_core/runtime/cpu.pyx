"""Choosing the table of micro-kernels at run time."""

from libc.stdlib cimport getenv

from collections import namedtuple


cdef extern from "simd/kernels.h":
    const Kernels* const svq_tables[]


# What each value of SOFTVQ_ISA allows.
CAPS = {
    "portable": ("portable",),
    "neon": ("portable", "neon"),
    "avx2": ("portable", "avx2"),
    "avx512": ("portable", "avx2", "avx512"),
    "amx": ("portable", "avx2", "avx512", "amx"),
}

# Rough nanoseconds to compare a row with a codevector: for a word of bits, in each of three ways;
# for a set bit; for a real component; and for 64 bits within a sorted run. A kernel that a table
# lacks costs infinitely much.
Costs = namedtuple(
    "Costs", "popcount_word unpacked_word lookup_word set_bit float_component run_word"
)

cdef dict verdicts = {}  # table -> usable; asked lazily, since asking for AMX changes the process
cdef dict known_costs = {}  # a table's address -> its Costs
cdef dict choices = {}  # SOFTVQ_ISA -> table


cdef list usable_tables(allowed):
    """The places in `svq_tables` of those that this processor runs and, unless `allowed` is None,
    that it names; slowest first.
    """
    cdef int i = 0
    found = []
    while svq_tables[i] != NULL:
        if allowed is None or svq_tables[i].name.decode() in allowed:
            if i not in verdicts:
                verdicts[i] = svq_tables[i].usable()
            if verdicts[i]:
                found.append(i)
        i += 1
    return found


cdef const Kernels* active() except NULL:
    """The fastest usable table that SOFTVQ_ISA allows. The variable is read at each call."""
    cdef const char* setting = getenv("SOFTVQ_ISA")
    cap = b"" if setting == NULL else <bytes>setting
    if cap not in choices:
        name = cap.decode(errors="replace").strip().lower()
        if name and name not in CAPS:
            raise ValueError(f"SOFTVQ_ISA must be one of {', '.join(CAPS)}, not {name!r}")
        choices[cap] = usable_tables(CAPS.get(name)).pop()
    return svq_tables[<int>choices[cap]]


def cpu_features():
    """The instruction sets: ``{"available": [...], "in_use": name}``.

    The best available one is in use, unless the variable ``SOFTVQ_ISA`` caps it.
    """
    cdef int i
    return {
        "available": [svq_tables[i].name.decode() for i in usable_tables(None)],
        "in_use": active().name.decode(),
    }


def costs():
    """The `Costs` of the table in use."""
    cdef const Kernels* kernels = active()
    if <size_t>kernels not in known_costs:
        known_costs[<size_t>kernels] = Costs(
            kernels.hamming_cost,
            kernels.dot_cost,
            float("inf") if kernels.lookup_nearest == NULL else kernels.lookup_cost,
            kernels.sparse_cost,
            kernels.real_cost,
            kernels.close_cost,
        )
    return known_costs[<size_t>kernels]
