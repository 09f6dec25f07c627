import numpy as np

class Search:
    def __init__(
        self,
        classes: np.ndarray,
        options: tuple[np.ndarray, np.ndarray],
        eligible: tuple[np.ndarray, np.ndarray],
        blanks: np.ndarray,
        safe: np.ndarray,
        unit_moments: np.ndarray,
        class_moments: np.ndarray,
        unexplained: np.ndarray,
        people: np.ndarray,
        k: int,
        seed: int,
    ) -> None: ...
    def anneal(self, starts: np.ndarray, temperature: float, error_weight: float) -> None: ...
    def require_people(self, where: int) -> None: ...
