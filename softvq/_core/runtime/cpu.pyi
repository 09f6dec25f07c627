from typing import Any, NamedTuple

class Costs(NamedTuple):
    popcount_word: float
    unpacked_word: float
    lookup_word: float
    set_bit: float
    float_component: float
    run_word: float

def cpu_features() -> dict[str, Any]: ...
def costs() -> Costs: ...
