"""A process that is killed while it saves leaves a whole file: the old one, or else the new."""

import itertools
import os
import resource
import signal
import subprocess
import sys

import pytest

import tinygrad_bp as tb

ENTRIES = 100_000


def checkpoint(epoch):
    return {"epoch": epoch, "weight": tb.full((ENTRIES,), float(epoch))}


def epoch_in(path):
    loaded = tb.load(path)
    assert loaded["weight"].tolist() == [loaded["epoch"]] * ENTRIES
    return loaded["epoch"]


def save_in_a_process(path, how, when):
    return subprocess.run([sys.executable, __file__, path, how, str(when)], check=False).returncode


def test_a_kill_before_any_line_of_the_writing(tmp_path):
    path, survivors = tmp_path / "checkpoint.pt", []
    for line in itertools.count():
        tb.save(checkpoint(1), path)
        code = save_in_a_process(path, "line", line)
        if code == 0:
            break
        assert code == -signal.SIGKILL
        survivors.append(epoch_in(path))
    assert survivors == sorted(survivors) and set(survivors) == {1, 2}
    assert epoch_in(path) == 2


@pytest.mark.parametrize("size", [1, 100, 2 * ENTRIES, 4 * ENTRIES])
def test_a_kill_with_part_of_the_bytes_written(tmp_path, size):
    path = tmp_path / "checkpoint.pt"
    tb.save(checkpoint(1), path)
    assert save_in_a_process(path, "byte", size) == -signal.SIGKILL
    assert [draft.stat().st_size for draft in tmp_path.glob(".saving-*")] == [size]
    assert epoch_in(path) == 1


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def die_at_line(count):
    lines = itertools.count()

    def trace(frame, event, _):
        if frame.f_code.co_name not in ("write", "_replace"):
            return None
        if event == "line" and next(lines) == count:
            die()
        return trace

    sys.settrace(trace)


def die_at_byte(size):
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGXFSZ, die)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


if __name__ == "__main__":
    file, how, when = sys.argv[1:]
    new, save = checkpoint(2), tb.save
    {"line": die_at_line, "byte": die_at_byte}[how](int(when))
    save(new, file)
