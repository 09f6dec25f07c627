"""Run the benchmarks with every peer at its best: python -m benchmarks [--data FOLDER] [-k NAME]

Other arguments go to pytest.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import softvq


def fair_environment():
    """Settings that libraries read when they load, for the instruction set that softvq uses."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    isa = softvq.cpu_features()["in_use"]
    if isa in ("avx512", "amx"):
        # faiss bundles an OpenBLAS that takes new processors for very old ones.
        environment["OPENBLAS_CORETYPE"] = "SkylakeX"
    elif isa == "avx2":
        environment["OPENBLAS_CORETYPE"] = "Haswell"
        environment["FAISS_SIMD_LEVEL"] = "AVX2"
        environment["NPY_DISABLE_CPU_FEATURES"] = "X86_V4 AVX512_ICL AVX512_SPR"
    return environment


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", metavar="FOLDER", help="the real sets; see docs/benchmarks.md")
    known, others = parser.parse_known_args()
    environment = fair_environment() | ({"SOFTVQ_DATA": known.data} if known.data else {})
    command = [sys.executable, "-m", "pytest", Path(__file__).parent, "--benchmark-quiet", *others]
    sys.exit(subprocess.call(command, env=environment))
