"""Marking a class on all the cores, and leaving no process behind."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing.connection import Connection
from pathlib import Path

from tinygrad_bp.exercises.exercise import load_course
from tinygrad_bp.exercises.grading.grader import Grader
from tinygrad_bp.exercises.grading.results import Grade
from tinygrad_bp.exercises.grading.running import Limits
from tinygrad_bp.exercises.grading.submissions import Submission

_THREAD_COUNTS = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
]

# A worker's state
_grader: Grader
_cancelled = threading.Event()
_busy = threading.Lock()


def grade_class(
    submissions: Sequence[Submission], course: Path | None, seed: int, limits: Limits, jobs: int
) -> list[Grade]:
    """The grades, in the order of the submissions, behind a progress bar."""
    from tqdm import tqdm

    Grader(load_course(course), seed, limits)  # a faulty course fails here, once and clearly
    context = multiprocessing.get_context("spawn")
    # Workers stop when this pipe closes, as it does however this process ends.
    lifeline, our_end = context.Pipe(duplex=False)
    workers = min(jobs, len(submissions))
    pool = ProcessPoolExecutor(workers, context, _start, (course, seed, limits, lifeline))
    with _one_thread_each(), lifeline:
        try:
            with _interrupts_held():
                futures = [pool.submit(_grade, submission) for submission in submissions]
            for future in tqdm(as_completed(futures), "Grading", len(futures), unit="submission"):
                future.result()
        finally:
            our_end.close()
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in futures]


@contextlib.contextmanager
def _one_thread_each() -> Iterator[None]:
    """Give new processes one BLAS thread. They read these variables before any code of ours."""
    before = os.environ.copy()
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    try:
        yield
    finally:
        for name in _THREAD_COUNTS:
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put Ctrl-C off. Workers inherit that, and so print no traceback if it comes as they start."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _start(course: Path | None, seed: int, limits: Limits, lifeline: Connection) -> None:
    global _grader
    # A terminal signals all of us, but a worker has to end its child first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for name in ("SIGHUP", "SIGTERM"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: threading.Thread(target=_quit).start())
    threading.Thread(target=_follow, args=[lifeline], daemon=True).start()
    _grader = Grader(load_course(course), seed, limits)


def _follow(lifeline: Connection) -> None:
    """Cancel the work when the lifeline closes, and end the worker if the command has ended."""
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv_bytes()
    _cancelled.set()
    if parent := multiprocessing.parent_process():
        parent.join()
    _quit()


def _quit() -> None:
    _cancelled.set()
    with _busy:
        os._exit(1)


def _grade(submission: Submission) -> Grade:
    with _busy:
        return _grader.grade(submission, _cancelled.is_set)
