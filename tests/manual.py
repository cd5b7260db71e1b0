"""Reads the README and docs/, and runs their code blocks as a reader would.

```python  runs, in one namespace for each page. One that starts with `# name.py` is only saved.
```sh      runs too, but for what installs, tests, benchmarks or rewrites the project's files
```text    is what the block just above it prints or raises. `...` stands for any text.
```help    is written by docs/reference.py
"""

import contextlib
import doctest
import io
import os
import re
import shlex
import signal
import subprocess
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import tinygrad_bp as tb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)


@dataclass
class Block:
    language: str
    code: str
    shown: str | None
    place: str


def blocks(page):
    text = page.read_text("utf-8")
    for found in FENCE.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        yield Block(*found.groups(), f"{page.name}, line {line}")


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def commands(block):
    """Each command of a shell block as a list of words, its program without a folder."""
    for command in re.split(r"\n|&&", block.code):
        if words := shlex.split(command, comments=True):
            yield [Path(words[0]).name, *words[1:]]


def is_run(command):
    """Whether it is a use of the product: the `tinygrad-bp` command, or an example."""
    return command[0] in ("tinygrad-bp", "cd") or command[-1].startswith("examples/")


def follow(page, folder, shell):
    """Run a page from top to bottom in `folder`. The shell blocks are slow, and so optional."""
    namespace = {"__name__": "__main__"}
    tb.manual_seed(0)
    with contextlib.chdir(folder):
        for number, block in enumerate(blocks(page)):
            if block.language == "python":
                printed = run_python(block, folder / f"block_{number}.py", namespace)
            elif block.language == "sh" and shell:
                with contextlib.chdir(folder):
                    printed = "".join(run_command(each) for each in commands(block) if is_run(each))
            else:
                continue
            if block.shown is not None:
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                agree = doctest.OutputChecker().check_output(block.shown, printed, flags)
                assert agree, f"{block.place} shows\n{block.shown}\nbut prints\n{printed}"


def run_python(block, path, namespace):
    """What the block prints, with its warnings and its error as a terminal would word them."""
    if file_name := re.match(r"# (\S+\.py)\n", block.code):
        Path(file_name[1]).parent.mkdir(parents=True, exist_ok=True)
        Path(file_name[1]).write_text(block.code, "utf-8")
        return ""

    path.write_text(block.code, "utf-8")  # reports quote their source
    shown = block.shown or ""
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.simplefilter("always" if "Warning: " in shown else "error")
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        try:
            exec(compile(block.code, path, "exec"), namespace)
        except Exception as error:
            if f"{type(error).__name__}: " not in shown:
                error.add_note(f"in {block.place}")
                raise
            print(f"{type(error).__name__}: {error}")
    return printed.getvalue()


def run_command(command):
    program, *arguments = command
    if program == "cd":
        os.chdir(*arguments)
        return ""
    start = ["-m", "tinygrad_bp"] if program == "tinygrad-bp" else [ROOT / arguments.pop(0)]
    line = [sys.executable, "-X", "utf8", "-u", *start, *arguments]
    if "watch" in arguments:
        return run_until_it_waits(line)
    result = subprocess.run(line, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, f"{shlex.join(command)}\n{result.stdout}{result.stderr}"
    return result.stdout


def run_until_it_waits(line):
    printed = ""
    with subprocess.Popen(line, stdout=subprocess.PIPE, encoding="utf-8") as process:
        for each in process.stdout:
            printed += each
            if "Ctrl-C" in each:
                process.send_signal(signal.SIGTERM)
    assert process.returncode == -signal.SIGTERM, printed
    return printed
