"""`tinygrad-bp run`: a PyTorch script, with no edit at all."""

import subprocess
import sys

import pytest

import tinygrad_bp as tb


@pytest.fixture
def run(tmp_path):
    def run(source, *arguments):
        script = tmp_path / "my script.py"
        script.write_text(source, encoding="utf-8-sig")
        command = [sys.executable, "-m", "tinygrad_bp", "run", script, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


def test_torch_and_its_submodules_are_our_own_module_objects(run, tmp_path):
    (tmp_path / "model.py").write_text("from torch.nn.parameter import Parameter")
    done = run(
        """
import sys, torch, tinygrad_bp
import torch.nn.functional as F
from torch.utils.data import DataLoader
from torch.optim.lr_scheduler import StepLR
from model import Parameter
assert torch is tinygrad_bp and F is tinygrad_bp.nn.functional
assert Parameter is tinygrad_bp.nn.Parameter and F.__spec__.name == "tinygrad_bp.nn.functional"
print(__name__, sys.argv[1:], torch.ones(2))
sys.exit(3)
""",
        "--help",
        "a b",
    )
    assert (done.stdout, done.stderr) == ("__main__ ['--help', 'a b'] tensor([1., 1.])\n", "")
    assert done.returncode == 3


def test_libraries_that_look_for_torch_take_our_tensors_as_data(run):
    done = run("""
import torch
import matplotlib.figure, pandas, scipy.stats
from sklearn import linear_model, metrics, model_selection, preprocessing
x = torch.arange(8.0).reshape(8, 1)
labels = (x[:, 0] > 3).long()
figure = matplotlib.figure.Figure()
axes = figure.subplots()
axes.plot(x, labels), axes.scatter(x, x, c=labels), axes.imshow(x), axes.hist(x[:, 0])
axes.plot([x.sum(), x.mean()])
train, test = model_selection.train_test_split(x, test_size=2)
scaled = preprocessing.StandardScaler().fit_transform(x)
predicted = linear_model.LogisticRegression().fit(x, labels).predict(x)
print(metrics.accuracy_score(labels, torch.tensor(predicted)), test.shape)
print(metrics.confusion_matrix(labels, labels).trace(), pandas.DataFrame(x).shape)
""")
    assert (done.stdout, done.stderr) == ("1.0 torch.Size([2, 1])\n8 (8, 1)\n", "")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("import torch.distributed", "docs/pytorch-names.md"),
        ("import torchvision", "needs the real PyTorch"),
        ("import torch; torch.ones(1).cuda()", "CPU only"),
        ("def", "SyntaxError"),
    ],
)
def test_an_error_starts_at_the_scripts_own_line(run, line, words):
    done = run(line)
    assert done.returncode == 1
    assert words in done.stderr
    assert 'my script.py", line 1' in done.stderr
    assert "runpy" not in done.stderr


@pytest.mark.parametrize("owner", [tb, tb.nn, tb.nn.functional, tb.optim, tb.autograd, tb.ones(1)])
def test_a_name_that_we_lack_points_to_the_list(owner):
    with pytest.raises(AttributeError, match="'nonesuch'.*docs/pytorch-names.md"):
        owner.nonesuch  # noqa: B018
