"""The built package, installed in a fresh virtual environment and used from another folder."""

import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.torch_names import NAMES

ROOT = Path(__file__).parents[2]

SAVE_AND_DRAW = """
model = tb.nn.Linear(2, 1)
tb.save(model.state_dict(), "weights.safetensors")
model.load_state_dict(tb.load("weights.safetensors"))
assert "digraph" in tb.draw(tb.Value(2.0) * 3).source
"""

PYTORCH_SCRIPT = """
import torch

x = torch.tensor([1.0, 2.0], requires_grad=True)
(x * x).sum().backward()
print(x.grad)
"""

# One line for each feature that needs an extra, which asserts that the feature works.
NEED_AN_EXTRA = {
    "svg": "assert b'<svg' in tb.draw(tb.Value(2.0) * 3).pipe(format='svg')",
    "png": "assert b'PNG' in tb.draw_network(tb.nn.Linear(2, 1), tb.ones(2)).pipe(format='png')",
    "page": "assert b'<script' in tb.step_through(tb.Value(2.0) * 3, 'steps.html').read_bytes()",
    "plot": "assert tb.History().plot().lines",
    "compile": "assert tb.compile(lambda x: (x * x).sum(), fullgraph=True)(tb.ones(3)) == 3",
}

OUR_NAMES = ["Value", "check_step", "draw_network", "explain", "step_through", "fit", "compile"]
TYPED_PROGRAM = """
import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.nn import functional as F

model = nn.Sequential(nn.Linear(2, 1), nn.Tanh())
optimizer = optim.SGD(model.parameters(), lr=0.1)
loss = F.mse_loss(model(tb.randn(4, 2)), tb.ones(4, 1))
report: tb.Report = tb.check(tb.sin, ([1.0],))
picture = tb.draw(loss)
with tb.no_grad():
    wrong: str = tb.zeros(3).tanh()
"""


class User:
    """Someone with an empty virtual environment, a folder, and a copy of the XOR example."""

    def __init__(self, home, python=sys.executable):
        self.folder = home / "folder"
        self.folder.mkdir()
        shutil.copy(ROOT / "examples" / "xor.py", self.folder)
        subprocess.run([python, "-m", "venv", home / "venv"], check=True)
        self.programs = home / "venv" / "bin"

    def install(self, requirement):
        command = [self.programs / "pip", "install", "-q", "--no-compile", requirement]
        subprocess.run(command, cwd=self.folder, check=True)

    def run(self, *command, status=0):
        """Return what a command prints. Its PATH holds no Graphviz and no C compiler."""
        environment = os.environ | {"PATH": str(self.programs), "PYTHONPATH": ""}
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, encoding="utf-8"
        )
        printed = done.stdout + done.stderr
        assert done.returncode == status, printed
        return printed

    def run_python(self, code, status=0):
        return self.run("python", "-c", f"import tinygrad_bp as tb\n{code}", status=status)


def use_the_commands(user, course):
    (user.folder / "script.py").write_text(PYTORCH_SCRIPT)
    assert user.run("tinygrad-bp", "run", "script.py") == "tensor([2., 4.])\n"

    user.run("tinygrad-bp", "learn", "init", course)
    check = ("tinygrad-bp", "learn", "check", "1", "--dir", course)
    assert "Traceback" not in user.run(*check, status=1)
    solution = user.run("tinygrad-bp", "learn", "solution", "1", "--dir", course)
    (exercise,) = (user.folder / course).glob("01_*.py")
    with exercise.open("a", encoding="utf-8") as file:
        file.write("\n" + solution[solution.index("def backward") :])
    user.run(*check)


def use_without_extras(user):
    """Return the commands that the missing extras suggest."""
    printed = user.run("python", "xor.py")
    assert "PASS" in printed and "1 XOR 0 = 1   predicted 0.98" in printed
    assert "from the draw extra" in printed and "Traceback" not in printed
    assert (user.folder / "output" / "xor_graph.dot").read_text("utf-8").startswith("digraph")
    user.run_python(SAVE_AND_DRAW)
    use_the_commands(user, "plain_course")

    commands = set()
    for line in NEED_AN_EXTRA.values():
        message = user.run_python(line, status=1).splitlines()[-1]
        assert message.startswith("ImportError: This needs")
        commands.add(message.partition("Run: ")[2])
    return commands


def use_with_all_extras(user):
    assert "Wrote output/xor_graph.svg" in user.run("python", "xor.py")
    user.run_python("; ".join(["import sklearn", *NEED_AN_EXTRA.values()]))
    use_the_commands(user, "illustrated_course")
    assert list((user.folder / "illustrated_course").glob("*.svg"))


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """A folder with the sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return folder


def test_the_archives_hold_the_package_and_nothing_else(dist):
    files = (ROOT / "tinygrad_bp").rglob("*")
    kinds = {".py", ".typed", ".html", ".css", ".js"}
    package = {path.relative_to(ROOT).as_posix() for path in files if path.suffix in kinds}
    assert {"tinygrad_bp/py.typed", "tinygrad_bp/drawing/page/steps.js"} < package

    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == package
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert names == package | {"pyproject.toml", "README.md", "CHANGELOG.md", "PKG-INFO"}


def test_the_wheel_works_alone_and_with_all_extras(dist, tmp_path):
    wheel = next(dist.glob("*.whl"))
    user = User(tmp_path)

    user.install(wheel)
    for command in use_without_extras(user):
        assert "Would install" in user.run(*shlex.split(command), "--dry-run")

    every_name = "".join(f"tb.{name}\n" for name in NAMES + OUR_NAMES)
    (user.folder / "typed.py").write_text(TYPED_PROGRAM + every_name)
    mypy = (sys.executable, "-m", "mypy", "--strict", "--python-executable", "python")
    complaints = user.run(*mypy, "typed.py", status=1)
    assert 'expression has type "Tensor", variable has type "str"' in complaints
    assert "Found 1 error" in complaints, complaints

    user.install(f"{wheel}[all]")
    use_with_all_extras(user)


def test_a_git_url_works(dist, tmp_path):
    # A repository made from the sdist holds today's files, whether or not they are committed.
    shutil.unpack_archive(next(dist.glob("*.tar.gz")), tmp_path / "source")
    (repository,) = (tmp_path / "source").iterdir()
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ("init -q", "add .", "commit -q --no-gpg-sign -m Release"):
        subprocess.run([*git, *command.split()], cwd=repository, check=True)

    user = User(tmp_path)
    # An older pip takes no URL without a host.
    user.install(f"tinygrad_bp[all] @ git+file://localhost{repository}")
    user.run_python("; ".join(NEED_AN_EXTRA.values()))
    use_the_commands(user, "course")
