import numpy as np

from softvq._core.search.scorer import Shortcut

MAX_FEW_COMPONENTS: int

class FewCodevectors(Shortcut):
    def __init__(self, codevectors: np.ndarray) -> None: ...
