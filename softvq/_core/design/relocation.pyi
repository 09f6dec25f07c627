import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool

def choose_trials(
    weights: np.ndarray, errors: np.ndarray, max_carvings: int, least_error: float
) -> tuple[np.ndarray, int]: ...
def discount_repeats(cut: np.ndarray, gains: np.ndarray, halves: np.ndarray, size: int) -> None: ...
def cheapest_merges(
    means: np.ndarray, weights: np.ndarray, neighbours: np.ndarray, binary: bool, pool: ThreadPool
) -> tuple[np.ndarray, np.ndarray]: ...
def match_moves(
    cut: np.ndarray,
    gains: np.ndarray,
    slivers: np.ndarray,
    costs: np.ndarray,
    partners: np.ndarray,
    families: np.ndarray | None = None,
    into_cut: bool = False,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]: ...
def stable_order(values: np.ndarray) -> np.ndarray: ...
def make_moves(
    means: np.ndarray,
    weights: np.ndarray,
    freed: np.ndarray,
    merge_targets: np.ndarray,
    cut: np.ndarray,
    places: np.ndarray,
    halves: np.ndarray,
    pool: ThreadPool,
) -> None: ...
