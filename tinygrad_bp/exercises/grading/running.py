"""Running a submission's files in a process of their own, under limits. This is no sandbox."""

import contextlib
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tinygrad_bp.exercises.exercise import ExerciseError
from tinygrad_bp.exercises.grading.answers import MOST_BYTES, decode
from tinygrad_bp.exercises.grading.results import Result, Status

JOBS, READY, SCRIPT = "jobs.pickle", "ready", "submitted_file.py"
_START_SECONDS = 60
_POLL_SECONDS = 0.02

Outcome = list[object] | Result  # the answer to each trial, or why there are none


@dataclass(frozen=True)
class Limits:
    """The time that one file may take, and the memory that its process may hold."""

    seconds: float = 5
    megabytes: int = 1024


@dataclass(frozen=True)
class Job:
    """An exercise's name, the student's file for it, and the inputs for its `backward`."""

    name: str
    path: Path
    trials: list[tuple[Any, ...]]


def run_jobs(
    jobs: Sequence[Job], limits: Limits, is_cancelled: Callable[[], bool]
) -> dict[str, Outcome]:
    """The outcome of each job by name. After one that fails, a new process does the rest."""
    outcomes: dict[str, Outcome] = {}
    while waiting := [job for job in jobs if job.name not in outcomes]:
        with tempfile.TemporaryDirectory(prefix="grade-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            code = _run_child(folder, waiting, limits, is_cancelled)
            begun = [job for job in waiting if (folder / f"{job.name}.stack").exists()]
            for job in begun or waiting[:1]:
                outcomes[job.name] = _read(folder, job) or _death(folder, job, code, limits)
    return outcomes


def _run_child(
    folder: Path, jobs: Sequence[Job], limits: Limits, is_cancelled: Callable[[], bool]
) -> int | None:
    """The child's exit code, or None if it outlived its own timer and had to be killed."""
    (folder / JOBS).write_bytes(pickle.dumps((jobs, limits)))
    with (folder / "log").open("wb") as log:
        child = subprocess.Popen(
            [sys.executable, "-B", "-P", "-X", "utf8", "-m", f"{__package__}.child", folder],
            env={**os.environ, "MPLBACKEND": "Agg"},  # so that plt.show() waits for nobody
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
        )
    try:
        begun, deadline = 0, time.monotonic() + _START_SECONDS
        while (code := child.poll()) is None and time.monotonic() < deadline:
            if is_cancelled():
                raise KeyboardInterrupt
            if begun < len(jobs) and (folder / f"{jobs[begun].name}.stack").exists():
                begun, deadline = begun + 1, time.monotonic() + limits.seconds + 2
            else:
                time.sleep(_POLL_SECONDS)
    finally:
        _kill(child)
    if not (folder / READY).exists():
        last_words = _head(folder / "log").decode(errors="replace")[-500:]
        raise ExerciseError(f"the process for a submission did not start. {last_words}")
    return code


def _kill(child: subprocess.Popen[bytes]) -> None:
    """End the child and, but for Windows, whatever it has started."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()


def _head(path: Path) -> bytes:
    """As much of a file as we are willing to read."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(MOST_BYTES)


def _read(folder: Path, job: Job) -> Outcome | None:
    if not (written := _head(folder / f"{job.name}.json")):
        return None
    try:
        data = json.loads(written)
        if "answers" in data:
            return [decode(answer) for answer, _ in zip(data["answers"], job.trials, strict=True)]
        status = Status.OUT_OF_MEMORY if data["out_of_memory"] else Status.ERROR
        return Result(status, str(data["message"]), str(data["kind"]))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        return Result(Status.ERROR, f"the answers are garbled or over {MOST_BYTES >> 20} MB")


def _death(folder: Path, job: Job, code: int | None, limits: Limits) -> Result:
    """Why the child ended without a word, from the stack that it left."""
    stack = _head(folder / f"{job.name}.stack").decode(errors="replace")
    line = re.search(rf'{SCRIPT}", line (\d+)', stack)
    where = f"line {line[1]}: " if line else ""
    if code is None or stack.startswith("Timeout"):
        message = f"still running after {limits.seconds:g} s; is there an endless loop?"
        return Result(Status.TIMED_OUT, where + message)
    if stack.startswith("Stack"):
        message = "the code calls os._exit(); return the answers instead"
        return Result(Status.ERROR, where + message, "os._exit")
    return Result(Status.ERROR, f"{where}Python crashed or was killed (exit code {code})", "crash")
