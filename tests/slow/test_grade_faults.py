"""A fault costs one exercise of one submission, and no process outlives the command."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.grading_class import CUBE, command, grade, hand_in, write

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and /proc")

FAULTS = {
    "syntax": ("a = = 1", "error: line 4: SyntaxError"),
    "exception": ("a = b", "error: line 4: NameError"),
    "loop": ("while a.size: a = a + 0", "timed out: line 4: still running after 2 s"),
    "bare loop": ("while True: pass", "timed out: line 4"),
    "loop in C": ("sum(range(10**15))", "timed out: line 4"),
    "printing loop": ("while True: print('x' * 999)", "timed out: line 4"),
    "sleep": ("import time; time.sleep(999)", "timed out: line 4"),
    "sys.exit": ("import sys; sys.exit(0)", "error: line 4: the code calls exit()"),
    "os._exit": ("import os; os._exit(0)", "error: line 4: the code calls os._exit()"),
    "crash": ("import os; os.abort()", "error: line 4: Python crashed"),
    "input": ("input()", "remove input()"),
    "recursion": ("backward(z)", "error: line 4: RecursionError"),
    "late recursion": ("np.mean(z)\n    backward(z)", "error: line 5: RecursionError"),
    "none": ("return None", "backward returned None"),
    "tuple": ("return a, a", "a value of type tuple"),
    "blank": ("return {'a': a, 'z': None}", "unfinished: not done yet: z"),
    "text": ("return {'a': 'soon'}", "not 'soon'"),
    "shape": ("return {'a': a.T}", "a has shape (2, 3), but should have shape (3, 2)"),
    "nan": ("return {'a': a * np.nan}", "wrong: a is wrong"),
    "huge": ("return {'a': np.ones((999, 999))}", "at most 100,000 numbers"),
    "zeros": ("a = a * 0", "wrong: a is wrong"),
}
if sys.platform == "linux":
    FAULTS["big array"] = ("np.ones(10**9)", "out of memory: line 4")
    FAULTS["growing"] = ("[bytes(10**5) for _ in range(10**5)]", "out of memory: line 4")
HARMLESS = {
    "prints": "import os; print('反向'); os.write(1, b'{'); os.write(2, b'}')",
    "writes": "open('notes.txt', 'w').close()",
    "thread": "import threading, time; threading.Thread(target=time.sleep, args=[999]).start()",
    "changes NumPy": "np.square = None",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("faults")


@pytest.fixture(scope="module")
def rows(folder):
    for name, line in ({name: line for name, (line, _) in FAULTS.items()} | HARMLESS).items():
        hand_in(folder, name, line)
    cube = "import numpy as np\n" + CUBE.replace("x**2", "np.square(x)")
    write(folder / "class/changes NumPy/02_cube.py", cube)
    return grade(folder, "--timeout", "2", "--memory", "300")[1]


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_costs_one_exercise(rows, name):
    assert FAULTS[name][1] in rows[name]["squash feedback"]
    assert (rows[name]["squash"], rows[name]["cube"]) == ("0", "1")


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_habit_costs_nothing(rows, name):
    assert rows[name]["score"] == "2"


def test_nothing_is_written_among_the_submissions(rows, folder):
    written = {path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".py"}
    assert written == {"grades.csv"}


def processes_with(marker):
    """The processes that have `marker` in their environment."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [path.parent.name] * (marker.encode() in path.read_bytes())
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@linux_only
@pytest.mark.parametrize(
    ("send", "name"),
    [("killpg", "SIGINT"), ("killpg", "SIGHUP"), ("kill", "SIGTERM"), ("kill", "SIGKILL")],
)
def test_no_process_or_scratch_is_left(tmp_path, send, name):
    started, scratch = tmp_path / "started", tmp_path / "scratch"
    scratch.mkdir()
    line = f"import os; os.system('sleep 99 &'); open({str(started)!r}, 'w'); sum(range(10**15))"
    for student in "abcde":
        hand_in(tmp_path, student, line)
    process = subprocess.Popen(
        command(tmp_path, "--timeout", "99"),
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(started.exists)
    assert processes_with(f"TMPDIR={scratch}")
    getattr(os, send)(process.pid, getattr(signal, name))
    _, errors = process.communicate(timeout=30)
    wait_until(lambda: not processes_with(f"TMPDIR={scratch}"))
    assert not list(scratch.iterdir())
    if name == "SIGINT":
        assert process.returncode == 130
        assert b"Traceback" not in errors
