import numpy as np

class RealCodevectors:
    def __init__(self, array: np.ndarray) -> None: ...
