"""The process that runs one submission's files, and writes down what each returns.

It is given a folder with `jobs.pickle`. For each job it writes NAME.json or, if it dies, leaves
its stack in NAME.stack. It stops after a file that fails or that might disturb the next one, and a
fresh process does the rest.
"""

import contextlib
import faulthandler
import json
import os
import pickle
import runpy
import shutil
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn, TextIO

import numpy as np

from tinygrad_bp.exercises.grading.answers import MOST_BYTES, encode
from tinygrad_bp.exercises.grading.running import JOBS, READY, SCRIPT, Job, Limits
from tinygrad_bp.exercises.marking import describe_error

_exit = os._exit
_RESERVE = [bytes(8 * 2**20)]  # given up to make room for a message when memory has run out


def main(folder: Path) -> NoReturn:
    """Do the jobs that wait in `folder`."""
    jobs, limits = pickle.loads((folder / JOBS).read_bytes())
    _restrict(limits)
    (folder / READY).touch()
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # from here on, both go nowhere
    numpy_names = vars(np).copy()
    for job in jobs:
        with (folder / f"{job.name}.stack").open("w") as stack:
            _watch(stack, limits)
            outcome = _attempt(job, folder / f"{job.name}.files", limits)
            faulthandler.cancel_dump_traceback_later()
        (folder / f"{job.name}.json").write_text(json.dumps(outcome))
        if "answers" not in outcome or _has_left_traces(numpy_names):
            break
    _exit(0)  # without waiting for threads that a file has started


def _restrict(limits: Limits) -> None:
    if sys.platform == "win32":
        return
    import resource

    sizes = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: MOST_BYTES}
    if sys.platform == "linux":
        sizes[resource.RLIMIT_DATA] = limits.megabytes * 2**20
    for kind, size in sizes.items():
        with contextlib.suppress(ValueError):  # a stricter limit holds already
            resource.setrlimit(kind, (size, size))


def _watch(stack: TextIO, limits: Limits) -> None:
    """Write the stack and end, on a crash, on os._exit, or when time is up, even inside C code."""

    def exit_with_stack(status: int) -> NoReturn:
        faulthandler.dump_traceback(stack, all_threads=False)
        _exit(status)

    os._exit = exit_with_stack
    faulthandler.enable(stack)
    faulthandler.dump_traceback_later(limits.seconds, exit=True, file=stack)


def _attempt(job: Job, scratch: Path, limits: Limits) -> dict[str, Any]:
    script = scratch / SCRIPT
    try:
        scratch.mkdir()
        os.chdir(scratch)
        shutil.copyfile(job.path, script)
        with np.errstate(all="ignore"):  # which also undoes a file's np.seterr
            backward = runpy.run_path(str(script), run_name="<submission>").get("backward")
            if not callable(backward):
                raise NameError("the file has no function named backward")
            return {"answers": [encode(backward(*inputs)) for inputs in job.trials]}
    except BaseException as error:
        return _failure(error, script, limits)


def _has_left_traces(numpy_names: dict[str, Any]) -> bool:
    """Whether the file left a thread running, or assigned to np.something."""
    return threading.active_count() > 1 or any(
        vars(np).get(name) is not value for name, value in numpy_names.items()
    )


def _failure(error: BaseException, script: Path, limits: Limits) -> dict[str, Any]:
    _RESERVE.clear()
    message, out_of_memory = describe_error(error, script), isinstance(error, MemoryError)
    if out_of_memory:
        message += f" (the limit is {limits.megabytes} MB)"
    elif isinstance(error, EOFError):
        message += " (there is no keyboard while grading, so remove input())"
    kind = "" if out_of_memory else type(error).__name__
    return {"message": message, "kind": kind, "out_of_memory": out_of_memory}


if __name__ == "__main__":
    main(Path(sys.argv[1]))
