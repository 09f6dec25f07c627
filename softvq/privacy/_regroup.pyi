import numpy as np

from softvq._core.runtime.thread_pool import ThreadPool
from softvq.privacy._problem import Problem

def anneal_round(
    problem: Problem,
    starts: np.ndarray,
    bounds: np.ndarray,
    spare: np.ndarray,
    tries: np.ndarray,
    temperatures: np.ndarray,
    unsafe_cost: float,
    mending: bool,
    sweeps: int,
    seed: int,
    pool: ThreadPool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
