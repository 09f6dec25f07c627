"""Long fits of every method, long groupings, and a real signal to stop them."""

import signal
import time
import warnings

import numpy as np

from softvq import BinaryVQ, FloatVQ, VocabularyTree, group_within, pick_diverse


def long_fits():
    warnings.filterwarnings("ignore", "X has only")
    rng = np.random.default_rng(0)
    bits = rng.integers(256, size=(400_000, 64), dtype=np.uint8)
    reals = rng.standard_normal((400_000, 16), np.float32)
    methods = ("auto", "gla", "sa", "pnn", "split")
    return {
        **{method: (BinaryVQ(20_000, method, packed=True), bits) for method in methods},
        "binary pnn": (BinaryVQ(9, "pnn", "binary", packed=True), bits[:200_000]),
        "short auto": (BinaryVQ(256, effort=1000, packed=True), bits[:5000, :2]),
        "tree": (VocabularyTree(packed=True), bits),
        **{f"real {m}": (FloatVQ(20_000, m), reals) for m in ("auto", "lbg", "mlbg")},
        "capped": (FloatVQ(2000, max_cell_size=200, effort=0.1), np.exp(2 * reals[:, :2])),
        "scalar": (FloatVQ(20_000), rng.random(3_000_000)),
    }


def long_groupings():
    rng = np.random.default_rng(0)
    bits = rng.integers(256, size=(2_000_000, 32), dtype=np.uint8)
    crowded = np.pad(bits[:, :3], ((0, 0), (0, 5)))  # Each row matches thousands of others.
    reals = rng.standard_normal((400_000, 64), np.float32)
    return {
        "blocks": lambda: group_within(bits, 31, packed=True),
        "crowded": lambda: group_within(crowded, 5, method="butina", packed=True),
        "scan": lambda: group_within(bits, 0.2, method="leader", metric="tanimoto", packed=True),
        "reals": lambda: group_within(reals, 0.1, metric="cosine"),
        "picks": lambda: pick_diverse(bits, 10**6, packed=True),
    }


def interrupt(call, after):
    """The seconds between the signal and the KeyboardInterrupt."""
    # An alarm with Ctrl-C's handler. Sent from a thread, it would have to wait for the GIL.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    sent = time.perf_counter() + after
    signal.setitimer(signal.ITIMER_REAL, after)
    try:
        call()
    except KeyboardInterrupt:
        return time.perf_counter() - sent
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    raise AssertionError("the call ended before the signal")
