"""How many threads a call may use."""

import contextlib
import functools
import math
import os
from pathlib import Path

from softvq._core.runtime.thread_pool import ThreadPool
from softvq._utils.checks import integer

MAX_THREADS = 1024


def cgroup_quota(mount: Path, membership: Path) -> float:
    """The CPUs' worth of time that a process is granted: the least of its cgroup and all above.

    `mount` is the root of the cgroups, of version 1 or 2, and `membership` lists the process's.
    """
    groups = {mount, mount / "cpu"}  # in a container, its own group is often mounted as the root
    with contextlib.suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                root, own = mount / "cpu" if controllers else mount, Path(path.lstrip("/"))
                groups |= {root / group for group in (own, *own.parents)}
    return min(map(_quota_of, groups))


def _quota_of(group: Path) -> float:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        try:
            quota, period = (int(v) for name in names for v in (group / name).read_text().split())
        except (OSError, ValueError):  # no such file, or "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return math.inf


@functools.cache
def _own_quota() -> float:
    return cgroup_quota(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))


def available_threads() -> int:
    """The CPUs this process may use, by its affinity, cgroup quota and OMP_NUM_THREADS."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cap = int(asked) if asked.isdecimal() and int(asked) > 0 else MAX_THREADS
    return int(min(cpus or 1, cap, _own_quota()))


def thread_pool(n_threads: int | None) -> ThreadPool:
    """The threads for one call; use it in a `with` statement."""
    if n_threads is None:
        return ThreadPool(available_threads())
    return ThreadPool(integer("n_threads", n_threads, 1, MAX_THREADS))
