"""Threads that live for one call and share range jobs without the GIL.

OpenMP is avoided: it hangs after fork and clashes with the copies in faiss and PyTorch.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_start_new_thread,
)
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

import numpy as np


cdef extern from "runtime/atomic.h" nogil:
    int64_t svq_load(int64_t* p)
    int64_t svq_swap(int64_t* p, int64_t value)
    int64_t svq_add(int64_t* p, int64_t value)
    void svq_relax()
    int64_t svq_nanoseconds()


# Times are in rough nanoseconds, as are the costs that callers give.
cdef double MIN_NS_TO_START = 3e5  # This is all work so far. Starting a thread costs a third of it.
cdef double MIN_NS_TO_SHARE = 2e4  # Below this, moving data between cores costs more than it saves.
cdef double MIN_TASK_NS = 5e3  # Shorter tasks would spend their time on the shared cursors.
cdef double MAX_TASK_NS = 1e6  # This bounds the wait for Ctrl-C, with room for a poor estimate.
cdef int64_t SIGNAL_PERIOD_NS = 50_000_000  # Ctrl-C is looked for this often.
cdef int TASKS_EACH = 48  # for a worker: more even out the finish, and fewer cost less to take
cdef int SPINS = 20000  # before a worker sleeps: under 1 ms, to bridge the Python between two jobs

cdef int64_t shareable = 0  # nanoseconds


def seconds_shareable():
    """The time so far in jobs that are worth sharing. The rest limits what threads can gain."""
    return shareable * 1e-9


cdef class Job:
    """Work on items that are independent, so that no result depends on how they are shared."""

    cdef void run(self, Py_ssize_t start, Py_ssize_t stop, int worker) noexcept nogil:
        """Do the items from `start` to `stop`. `worker` picks the thread's scratch memory."""

    cdef bint interrupted(self, int worker) noexcept nogil:
        """Whether to give up after Ctrl-C. An item that may take long should ask now and then."""
        if worker == 0 and not svq_load(&self.stopping):
            with gil:
                try:
                    PyErr_CheckSignals()
                except BaseException as error:
                    self.interruption = error
                    svq_swap(&self.stopping, 1)
        return svq_load(&self.stopping)


cdef inline bint interrupted_lately(Job job, int64_t* period) noexcept nogil:
    """`job.interrupted`, which takes the GIL, asked at most once in a SIGNAL_PERIOD_NS."""
    cdef int64_t before = period[0]
    period[0] = svq_nanoseconds() // SIGNAL_PERIOD_NS
    return job.interrupted(0) if period[0] != before else job.stopping


cdef class Worker:
    """A thread of a pool. It runs no Python, so once it exists it needs no more memory.

    A `threading.Thread` does, and if it gets none, its `start` waits for ever.
    """

    cdef ThreadPool pool
    cdef int number
    cdef void* running  # This lock is held until the thread's last step.

    def __cinit__(self, ThreadPool pool, int number):
        self.pool, self.number, self.running = pool, number, PyThread_allocate_lock()
        if self.running == NULL:
            raise MemoryError

    def __dealloc__(self):
        if self.running != NULL:
            PyThread_free_lock(self.running)

    cdef bint start(self) noexcept:
        """Whether the system had room for the thread."""
        PyThread_acquire_lock(self.running, WAIT_LOCK)
        if <long>PyThread_start_new_thread(work, <void*>self) == -1:
            PyThread_release_lock(self.running)
            return False
        Py_INCREF(self)  # This is the thread's reference, which `join` gives up.
        return True

    cdef void join(self) noexcept:
        with nogil:
            PyThread_acquire_lock(self.running, WAIT_LOCK)
            PyThread_release_lock(self.running)
        Py_DECREF(self)


cdef void work(void* worker) noexcept nogil:
    (<Worker>worker).pool.serve((<Worker>worker).number)
    PyThread_release_lock((<Worker>worker).running)


cdef class ThreadPool:
    """The calling thread, worker 0, and `size - 1` others, started when a job is worth it."""

    def __cinit__(self, int size):
        self.size = size
        self.threads = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.threads:
            svq_swap(&self.closing, 1)
            self.wake()
            while self.threads:
                (<Worker>self.threads.pop()).join()

    def __dealloc__(self):
        if self.wake_locks != NULL:
            for worker in range(1, self.size):
                if self.wake_locks[worker] != NULL:
                    PyThread_free_lock(self.wake_locks[worker])
            free(self.wake_locks)

    cdef int run(self, Job job, Py_ssize_t count, double cost) except -1:
        """Run `job` on the items 0 to `count`, each of which takes about `cost` nanoseconds."""
        cdef double total = count * cost
        cdef double task = MAX_TASK_NS
        cdef bint started = self.wake_locks != NULL
        cdef bint shared = started and not self.closing and total > MIN_NS_TO_SHARE
        cdef int worker
        cdef int64_t start = 0, began = svq_nanoseconds(), period = began // SIGNAL_PERIOD_NS
        if self.size > 1 and count > 1 and not started and total > MIN_NS_TO_SHARE:
            self.unshared += total
            if self.unshared > MIN_NS_TO_START:
                self.start_threads()
                shared = True
        if shared:
            task = min(task, max(MIN_TASK_NS, total / (TASKS_EACH * self.size)))
        self.job, self.count = <void*>job, count
        self.grain = <int64_t>max(1.0, task / max(cost, 0.01))
        with nogil:
            if shared:
                for worker in range(self.size):
                    self.cursors[worker, 0] = count * worker // self.size
                svq_swap(&self.is_open, 1)
                self.wake()
                self.share(0, &period)
                # The job's memory is the caller's: nobody may still be in it when we return.
                svq_swap(&self.is_open, 0)
                while svq_load(&self.inside):
                    interrupted_lately(job, &period)
            else:
                while start < count and not (start and interrupted_lately(job, &period)):
                    job.run(start, min(start + self.grain, count), 0)
                    start += self.grain
        if count > 1 and total > MIN_NS_TO_SHARE:
            svq_add(&shareable, svq_nanoseconds() - began)
        if job.stopping:
            raise job.interruption
        return PyErr_CheckSignals()

    cdef int start_threads(self) except -1:
        cdef int worker
        self.asleep = np.zeros(self.size, np.int64)
        self.cursors = np.zeros((self.size, 16), np.int64)  # 16: on cache lines of their own
        self.wake_locks = <void**>calloc(self.size, sizeof(void*))
        if self.wake_locks == NULL:
            raise MemoryError
        for worker in range(1, self.size):
            self.wake_locks[worker] = PyThread_allocate_lock()
            if self.wake_locks[worker] == NULL:
                raise MemoryError
            PyThread_acquire_lock(self.wake_locks[worker], WAIT_LOCK)
            self.threads.append(Worker(self, worker))
            if not (<Worker>self.threads[worker - 1]).start():  # Those we have do the work.
                self.threads.pop()
                break
        return 0

    cdef void wake(self) noexcept nogil:
        """Tell the workers that there is a new job, or that the pool is closing."""
        cdef int worker
        svq_add(&self.serial, 1)
        for worker in range(1, self.size):
            if svq_swap(&self.asleep[worker], 0):
                PyThread_release_lock(self.wake_locks[worker])

    cdef void share(self, int worker, int64_t* period) noexcept nogil:
        """Take tasks until none is left: first from the worker's own stripe, whose data the last
        job may have left in its cache, and then from the others.
        """
        cdef int64_t start, end
        cdef int turn, stripe
        for turn in range(self.size):
            stripe = (worker + turn) % self.size
            end = self.count * (stripe + 1) // self.size
            while svq_load(&self.cursors[stripe, 0]) < end:
                if worker == 0:
                    interrupted_lately(<Job>self.job, period)
                if svq_load(&(<Job>self.job).stopping):
                    return
                start = svq_add(&self.cursors[stripe, 0], self.grain)
                if start < end:
                    (<Job>self.job).run(start, min(start + self.grain, end), worker)

    cdef void serve(self, int worker) noexcept nogil:
        """A worker's life: join each new job, and between jobs spin for a while and then sleep."""
        cdef int64_t seen = 0
        cdef int spins = 0
        while not svq_load(&self.closing):
            if svq_load(&self.serial) != seen:
                seen, spins = svq_load(&self.serial), 0
                svq_add(&self.inside, 1)
                if svq_load(&self.is_open):
                    self.share(worker, NULL)
                svq_add(&self.inside, -1)
            elif spins < SPINS:
                spins += 1
                svq_relax()
            else:
                # Exactly one of `wake` and this thread clears the flag. If `wake` does, it also
                # releases the lock, which must then be taken even though there is work.
                svq_swap(&self.asleep[worker], 1)
                if (
                    (svq_load(&self.serial) == seen and not svq_load(&self.closing))
                    or not svq_swap(&self.asleep[worker], 0)
                ):
                    PyThread_acquire_lock(self.wake_locks[worker], WAIT_LOCK)
