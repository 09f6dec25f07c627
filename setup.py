"""Builds each .pyx under softvq/ into one extension; the rest is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("softvq/_core")
SIMD = CORE / "simd"
RUNTIME = Path("build/cython/_runtime.c")  # Cython's memoryview code, compiled once for all
RUNTIME_MODULE = "softvq._core._runtime"
# With the limited API, one wheel serves every Python from 3.11. Free-threaded ones do not have it.
ABI3 = not sysconfig.get_config_var("Py_GIL_DISABLED")


class BuildExt(build_ext):
    def build_extensions(self):
        if self.compiler.compiler_type == "msvc":
            flags, libraries = ["/O2", "/fp:precise", "/std:c11"], []
        else:
            libraries = ["m"]
            flags = [
                "-O3",
                "-g0",
                "-ffp-contract=off",  # results must not depend on having fused multiply-add
                "-fno-wrapv",  # undoes Python's own flag, which keeps loops from being vectorised
                "-fno-trapping-math",
            ]
        for extension in self.extensions:
            extension.extra_compile_args, extension.libraries = flags, libraries
        super().build_extensions()


def extension(source):
    # The micro-kernels are linked once, into `cpu`; other modules reach them through its table.
    kernels = sorted(SIMD.glob("*.c")) if source.stem == "cpu" else []
    name = RUNTIME_MODULE if source == RUNTIME else ".".join(source.with_suffix("").parts)
    return Extension(
        name,
        [path.as_posix() for path in [source, *kernels]],
        include_dirs=[CORE.as_posix()],
        depends=[path.as_posix() for path in sorted(CORE.rglob("*.h"))],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if ABI3 else [],
        py_limited_api=ABI3,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in [*sorted(Path("softvq").rglob("*.pyx")), RUNTIME]],
        shared_utility_qualified_name=RUNTIME_MODULE,
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
        },
    ),
    cmdclass={"build_ext": BuildExt},
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if ABI3 else {},
        "build_ext": {"parallel": os.cpu_count()},
    },
)
