"""Each common mistake either works, or gets a message with the cause and the fix.

A row is a line of a beginner's program, run after SETUP, and then what must come of it.
"""

import gc
import warnings
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn
from tinygrad_bp.utils.data import DataLoader, TensorDataset

SETUP = compile(
    """
tb.manual_seed(0)
x, y = tb.randn(8, 4), tb.tensor([0, 1, 2, 0, 1, 2, 0, 1])
X = np.array(x.tolist())
images, sequences = tb.randn(2, 3, 8, 8), tb.randn(8, 5, 4)
w = tb.randn(3, requires_grad=True)
model = nn.Sequential(nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 3))
sgd = tb.optim.SGD(model.parameters(), lr=0.1)
ce, mse, bce = nn.CrossEntropyLoss(), nn.MSELoss(), nn.BCELoss()
out, state = model(x), model.state_dict()
""",
    "setup",
    "exec",
)


class Net(nn.Module):
    def __init__(self, act, fc):  # with no super().__init__()
        self.act, self.fc = act, fc

    def forward(self, x):
        return self.fc(self.act(x))


class MisspeltInit(nn.Module):
    def __int__(self):
        self.fc = nn.Linear(4, 3)

    def forward(self, x):
        return self.fc(x)


class MisspeltForward(nn.Module):
    def foward(self, x):
        return x


class NoSelf(nn.Module):
    def forward(x):
        return x


class NoReturn(nn.Linear):
    def forward(self, x):
        super().forward(x)


def fit(*args, **options):
    return tb.fit(*args, epochs=2, progress=False, **options)


# The line, and then the words that its error must have.
REFUSED = [
    # Shapes
    ("x.max((0, 1))", "one integer", "amax"),
    ("model(tb.ones(8, 6))", "Sequential.0 (Linear)", "(8, 6)", "Linear(6, 5)"),
    ("Net(model, nn.Linear(6, 3))(x)", "Net.fc (Linear)", "(8, 3)", "Linear(3, 3)"),
    ("Net(model, nn.ReLU())(x.T)", "Net.act.0 (Linear)", "(4, 8)", "x.T"),
    ("model(np.ones((8, 6)))", "Sequential.0 (Linear)", "(8, 6)", "Linear(6, 5)"),
    ("nn.Linear(1, 1)(x[:, 0])", "(8,)", "reshape(-1, 1)"),
    ("nn.Linear(192, 3)(images)", "(2, 3, 8, 8)", "nn.Flatten()"),
    ("nn.Linear(100, 3)(images)", "flatten(1)", "Linear(192, 3)"),
    ("nn.Linear(64, 3)(images[0, 0])", "(8, 8)", "reshape(1, -1)"),
    ("nn.Conv2d(1, 4, 3)(images)", "Conv2d", "(2, 3, 8, 8)", "in_channels=3"),
    ("nn.Conv2d(3, 4, 3)(tb.ones(2, 8, 8, 3))", "channels come last", "movedim(-1, 1)"),
    ("nn.Conv2d(1, 4, 3)(tb.ones(5, 8, 8))", "(5, 8, 8)", "unsqueeze(1)"),
    ("nn.Conv2d(1, 4, 3)(tb.ones(5, 64))", "(5, 64)", "reshape(-1, channels"),
    ("nn.Conv2d(3, 4, 9)(images)", "smaller than the kernel", "more padding"),
    ("nn.Conv1d(4, 4, 3)(sequences)", "Conv1d", "(8, 5, 4)", "movedim(-1, 1)"),
    ("nn.MaxPool2d(2)(x)", "MaxPool2d", "(8, 4)", "reshape"),
    ("nn.BatchNorm1d(5)(x)", "BatchNorm1d", "(8, 4)", "for 4 channels"),
    ("nn.BatchNorm1d(4)(x[:1])", "(1, 4)", "model.eval()", "drop_last"),
    ("nn.BatchNorm2d(3)(images[0])", "(3, 8, 8)", "unsqueeze(0)"),
    ("nn.LayerNorm(5)(x)", "LayerNorm", "(8, 4)", "as normalized_shape"),
    ("nn.Flatten()(x[0])", "Flatten", "(4,)", "unsqueeze(0)"),
    ("nn.Softmax(dim=2)(x)", "Softmax", "(8, 4)", "-2 to 1"),
    ("nn.Embedding(2, 4)(y)", "index 2", "num_embeddings one more"),
    ("nn.LSTM(3, 6)(sequences)", "LSTM(3, 6)", "(8, 5, 4)", "input_size"),
    ("nn.LSTM(4, 6)(sequences, tb.ones(1, 5, 6))", "two states", "(h, c)"),
    ("nn.GRU(4, 6, batch_first=True)(sequences, tb.ones(8, 1, 6))", "(1, 8, 6)", "(8, 1, 6)"),
    ("nn.MultiheadAttention(6, 2)(*[sequences] * 3)", "(8, 5, 4)", "embed_dim=6"),
    ("x @ x", "(8, 4) and (8, 4)", ".T"),
    ("x.T.view(-1)", "transpose", ".reshape("),
    ("nn.Linear(4, 8 / 2)", "integers", "//"),
    # Dtypes and kinds of input
    ("model(tb.tensor(X))", "Sequential.0 (Linear)", "float64", "x.float()", "model.double()"),
    ("nn.Conv2d(3, 4, 3)(images.to(tb.uint8))", "Conv2d", "uint8", ".float()"),
    ("nn.Embedding(3, 4)(y.float())", "Embedding", ".long()"),
    ("nn.LSTM(4, 6)(X)", "LSTM", "tensor(x).float()"),
    ("Net(nn.Flatten(), model)(X)", "Net.fc.0 (Linear)", "float64", "tensor(x).float()"),
    ("nn.GRU(4, 6)(sequences.double())", "float64", ".float()"),
    ("nn.LSTM(4, 6).double()(pd.DataFrame(X))", "DataFrame", "tensor(x).double()"),
    ("model(pd.DataFrame(X[:, :3]).assign(name='a'))", "Sequential.0 (Linear)", "to numbers"),
    ("nn.Conv2d(3, 4, 3)(images.tolist())", "Conv2d", "list", "tensor("),
    ("nn.Linear(1, 1)(3.0)", "one number", "tensor([x])"),
    ("model([x, y])", "Sequential.0 (Linear)", "(8, 4)", "x, y = batch"),
    ("model({'image': x})", "'image'", "one of its entries"),
    ("model(DataLoader(TensorDataset(x, y)))", "DataLoader", "for x, y in loader"),
    ("Net(nn.LSTM(4, 6), nn.Linear(6, 3))(sequences)", "Net.fc", "output, _ = rnn(x)"),
    ("Net(nn.GRU(4, 6), nn.ReLU())(sequences)", "Net.fc (ReLU)", "output, _ = rnn(x)"),
    ("mse(nn.GRU(4, 4)(sequences), sequences)", "MSELoss", "output, _ = rnn(x)"),
    ("tb.tensor([1, 2], requires_grad=True)", "int64", "1.0 rather than 1"),
    ("y.mean()", "int64", ".float().mean()"),
    ("TensorDataset(X, y)", "ndarray", "tensor(inputs).float()"),
    ("nn.LayerNorm(4)(X)", "ndarray", "tensor(x).float()"),
    ("nn.BatchNorm1d(4)(x.double())", "float64", "x.float()", "model.double()"),
    ("DataLoader(pd.DataFrame(X))", "DataFrame", "TensorDataset("),
    ("DataLoader(x, y)", "one dataset", "TensorDataset(inputs, targets)"),
    ("list(DataLoader((x, y), 2))", "different shapes", "TensorDataset(inputs, targets)"),
    ("DataLoader(tb.utils.data.Dataset())", "count the samples", "__len__"),
    ("x.cuda()", "CPU only", 'device="cpu"'),
    ("model.cuda()", "CPU only", 'device="cpu"'),
    # Building a model
    ("nn.Sequential(nn.Linear(4, 5), nn.ReLU)", "the class ReLU", "ReLU()"),
    ("nn.Sequential([nn.Linear(4, 5), nn.ReLU()])", "list", "Sequential(*layers)"),
    ("nn.Sequential(nn.functional.relu)", "function", "nn.ReLU()"),
    ("nn.ModuleList(model)(x)", "ModuleList", "Sequential(*layers)"),
    ("Net(nn.ReLU, model)(x)", "In layer Net", "ReLU()(x)"),
    ("ce(model, y)", "the module Sequential itself", "then call it"),
    ("ce(nn.Softmax(out), y)", "as a setting", "Softmax()(x)"),
    ("nn.Sigmoid(x)", "Sigmoid()(x)"),
    ("nn.ReLU(x)", "as a setting", "ReLU()(x)"),
    ("nn.LeakyReLU(x)", "as a setting", "LeakyReLU()(x)"),
    ("nn.Flatten(images)", "as a setting", "Flatten()(x)"),
    ("nn.Linear(4, 5, 'relu')", "bias", "ReLU()"),
    ("nn.Linear(4, 5, 3)", "bias", "Sequential("),
    ("nn.Dropout(x)", "Dropout(0.5)(x)"),
    ("nn.Dropout(20)", "0.2"),
    ("Net(nn.ReLU(), (model,))(x)", "self.fc is a tuple", "comma"),
    ("MisspeltInit()(x)", "self.fc", "two underscores"),
    ("MisspeltInit(4)", "takes no arguments", "two underscores"),
    ("MisspeltForward()(x)", "MisspeltForward", "forward(self, x)", "spelling"),
    ("NoSelf()(x)", "NoSelf", "must be self"),
    ("ce(NoReturn(4, 3)(x), y)", "None", "`return`"),
    ("model[0].weight = tb.ones(5, 4)", "Linear", "nn.Parameter("),
    # Losses
    ("ce(out, y.float())", "CrossEntropyLoss", "float32", ".long()"),
    ("ce(out, y[:, None])", "(8, 3)", "(8, 1)", "squeeze(1)"),
    ("ce(out, nn.functional.one_hot(y))", "(8, 3)", "argmax(1)"),
    ("ce(out, y + 1)", "label 3", "0 to 2"),
    ("mse(out[:, :1], x[:, 0])", "(8, 1)", "(8,)", "reshape(-1, 1)"),
    ("ce(out, y * 2 - 1)", "label -1", "Number them from 0"),
    ("ce(y, out)", "int64", "raw scores first"),
    ("ce(out.argmax(1), y)", "int64", "no argmax"),
    ("ce(out, y[:3])", "(3,)", "one label for each sample"),
    ("ce(out[:, :1], y % 2)", "label 1", "BCEWithLogitsLoss"),
    ("ce(out[:, :1], x[:, :1])", "always be 0", "BCEWithLogitsLoss"),
    ("bce(out[:, 0] * 100, y > 0)", "between 0 and 1", "BCEWithLogitsLoss"),
    ("bce(out[:, 0].sigmoid(), y)", "from 0 to 2", "0 and 1"),
    ("nn.CrossEntropyLoss(out, y)", "CrossEntropyLoss()(output, target)"),
    ("nn.HuberLoss(out, out)", "HuberLoss()(output, target)"),
    ("nn.MSELoss('sum')", "reduction='sum'"),
    ("nn.CrossEntropyLoss('sum')", "reduction='sum'"),
    ("nn.CrossEntropyLoss(weight=[1, 2, 3])", "list", "weight=tensor("),
    # Gradients and optimizers
    ("out.backward()", "(8, 3)", ".sum().backward()"),
    ("loss = ce(out, y); loss.backward(); loss.backward()", "second time", "retain_graph"),
    ("out.argmax(1).float().mean().backward()", "does not require grad", "requires_grad=True"),
    ("out.numpy()", "requires grad", ".detach().numpy()"),
    ("out.item()", "(8, 3)", ".mean()"),
    ("w -= 0.1", "leaf", "no_grad()"),
    ("tb.tensor([w[0], w[1]])", "cut the graph", "stack("),
    ("ce(out, y).backward(retain_graph=True); sgd.step(); out.sum().backward()", "in-place"),
    ("tb.optim.SGD(model.parameters, lr=0.1)", "method", "model.parameters()"),
    ("tb.optim.SGD(nn.ReLU().parameters())", "empty", "__init__"),
    ("tb.optim.SGD(model.parameters(), lr='0.1')", "'0.1'", "float()"),
    ("sgd.step(ce(out, y))", "Tensor", "loss.backward() and then"),
    ("tb.optim.SGD(model, lr=0.1)", "model.parameters()"),
    ("tb.optim.SGD([w * 0.1], lr=0.1)", "non-leaf", "requires_grad_()"),
    # Saving and loading
    ("tb.save('m.pt', state)", "save(obj, path)"),
    ("tb.save(model.state_dict, 'm.pt')", "state_dict(), with brackets"),
    ("tb.save(state, 'runs/m.pt')", "no folder", "Make it first"),
    ("tb.save(model, 'm.pt'); tb.load('m.pt')", "Sequential", "weights_only=False"),
    ("np.savetxt('m.csv', X); tb.load('m.csv')", "m.csv", "not a safetensors file"),
    ("np.savez('m.npz', X); tb.load('m.npz')", "m.npz", "numpy.load"),
    ("model.load_state_dict('m.pt')", "str", "load(path)"),
    ("model.load_state_dict({'net': state, 'epoch': 3})", "checkpoint['net']"),
    ("model.load_state_dict(Net(None, model).state_dict())", "removeprefix('fc.')"),
    ("model.load_state_dict(sgd.state_dict())", "optimizer.load_state_dict"),
    ("model.load_state_dict(nn.Linear(4, 3).state_dict())", "another model"),
    ("model.insert(2, nn.Dropout()).load_state_dict(state)", '"3.weight"', "it was saved with"),
    ("model[2] = nn.Linear(5, 2); model.load_state_dict(state)", "2.weight", "(3, 5)", "(2, 5)"),
    ("model = model.load_state_dict(state); model(x)", "without `model =`"),
    # Under fit
    ("tb.fit(model, ce, sgd, x, y)", "(inputs, targets)"),
    ("fit(model, ce, sgd, [x, y])", "round brackets"),
    ("fit(model, ce, sgd, pd.DataFrame(X))", "one DataFrame", "data=(inputs, targets)"),
    ("fit(model, ce, tb.optim.SGD, (x, y))", "is a class", "SGD(model.parameters()"),
    ("fit(model, ce, sgd, (x, y), batch_size=8 / 2)", "batch_size", "whole number"),
    ("fit(model, ce, sgd, (x, y[:4]))", "(8, 4)", "(4,)", "one row per sample"),
    ("fit(model, ce, sgd, TensorDataset(x, y))", "DataLoader(data"),
    ("fit(model, ce, sgd, (x, ['cat'] * 8))", "targets", "Encode text"),
    ("fit(model, ce, sgd, (x / 0, y))", "NaN or infinite", "row 0"),
    ("fit(model, sgd, ce, (x, y))", "fit(model, loss_fn, optim.SGD("),
    ("fit(model, 'mse', sgd, (x, y))", "loss_fn is a str", "nn.MSELoss()"),
    ("fit(model, nn.MSELoss, sgd, (x, y))", "MSELoss(), with brackets"),
    ("fit(Net, ce, sgd, (x, y))", "Net(), with brackets"),
    ("fit(nn.Linear(4, 3), ce, sgd, (x, y))", "none of this model's", "model.parameters()"),
    ("fit(lambda x: None, ce, sgd, (x, y))", "returned None", "`return`"),
    ("fit(model, ce, sgd, (x, y), validation=0.2)", "validation=(inputs, targets)"),
    ("fit(model, ce, sgd, (x, y), scheduler=tb.optim.lr_scheduler.StepLR)", "StepLR(optimizer"),
    ("fit(model, mse, sgd, (x * 1e9, x[:, :3]), batch_size=2)", "standardise the inputs"),
    # Under compile
    ("tb.compile(Net)", "the class Net", "compile(Model())"),
    ("tb.compile(model)(tb.ones(8, 6))", "Sequential.0 (Linear)", "Linear(6, 5)"),
    ("tb.compile(model)(x.double())", "Sequential.0 (Linear)", "x.float()", "model.double()"),
    ("tb.compile(lambda x: model(x).backward())(x)", "(8, 3)", ".sum().backward()"),
    ("f = tb.compile(ce); f(x, y); f(x, y + 2)", "label 4", "0 to 3"),
    ("fit(model, ce, sgd, (x, y + 1), compile=True)", "label 3", "0 to 2"),
]

# The line, and the by-the-book line whose value it must have.
FORGIVEN = [
    ("model(X)", "out"),
    ("model(X.tolist())", "out"),
    ("model(pd.DataFrame(X))", "out"),
    ("(pd.Series([1.0, 2, 3]) - w).float()", "tb.tensor([1.0, 2, 3]) - w"),
    ("model(x[0])", "out[0]"),
    ("model(pd.DataFrame(X).iloc[0])", "out[0]"),
    ("ce(out, pd.Series(y.tolist(), index=range(8, 0, -1)))", "ce(out, y)"),
    ("tb.tensor(fit(model, ce, sgd, (X, pd.get_dummies(y.tolist()))).loss[0])", "ce(out, y)"),
    ("tb.tensor(fit(model, ce, sgd, (X, pd.Categorical(y.tolist()))).loss[0])", "ce(out, y)"),
    ("model(nn.Flatten()(x.numpy().reshape(8, 2, 2)))", "out"),
    ("Net(nn.Identity(), model)(x)", "out"),
    ("next(Net(None, list(model)).parameters())", "model[0].weight"),
    ("nn.MaxPool2d(2)(images.numpy())", "nn.MaxPool2d(2)(images)"),
    ("(table := nn.Embedding(3, 4))([0, 1])", "table.weight[:2]"),
    ("ce(out, y.tolist())", "ce(out, y)"),
    ("ce(out, y.int())", "ce(out, y)"),
    ("ce(out, pd.Series(y.tolist()))", "ce(out, y)"),
    ("ce(out, nn.functional.one_hot(y).float())", "ce(out, y)"),
    ("mse(out, pd.DataFrame(X[:, :3]))", "mse(out, x[:, :3])"),
    ("mse(out[:, 0], y)", "mse(out[:, 0], y.float())"),
    ("mse(x[:, :3], out)", "mse(out, x[:, :3])"),
    ("bce(out[:, 0].sigmoid(), y > 0)", "bce(out[:, 0].sigmoid(), (y > 0).float())"),
    ("tb.tensor(fit(model, ce, sgd, (pd.DataFrame(X), y.tolist())).loss[0])", "ce(out, y)"),
    ("tb.tensor(fit(model, ce, sgd, (x, nn.functional.one_hot(y))).loss[0])", "ce(out, y)"),
]

# The line, and the words of Python's own error, by which the FAQ gives the fix.
IN_THE_FAQ = [
    ("x.size[0]", "'method' object is not subscriptable"),
    ("x.sum().item + 1", "unsupported operand type(s)"),
    ("x.shape()", "'Size' object is not callable"),
    ("with tb.no_grad: pass", "does not support the context manager protocol"),
    ("Net.parameters()", "missing 1 required positional argument: 'self'"),
    ("mse.backward()", "'MSELoss' object has no attribute 'backward'"),
    ("model.fit(x, y)", "has no attribute 'fit'"),
    ("model.train(x, y)", "train() takes from 1 to 2 positional arguments"),
]


@pytest.fixture
def names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {**globals(), "pd": pd, "DataLoader": DataLoader, "TensorDataset": TensorDataset}
    exec(SETUP, names)
    return names


@pytest.mark.parametrize("row", REFUSED, ids=lambda row: row[0])
def test_the_message_has_the_cause_and_the_fix(row, names):
    line, *words = row
    with warnings.catch_warnings(action="error"), pytest.raises(Exception) as caught:
        exec(line, names)
    message = "\n".join([str(caught.value), *getattr(caught.value, "__notes__", [])])
    assert [word for word in words if word not in message] == [], message
    assert message.count("In layer") <= 1


@pytest.mark.parametrize(("line", "proper"), FORGIVEN)
def test_it_works_as_meant(line, proper, names):
    got, wanted = eval(line, names), eval(proper, names)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_allclose(got.tolist(), wanted.tolist(), atol=1e-6)


@pytest.mark.parametrize(("line", "words"), IN_THE_FAQ)
def test_the_faq_has_what_python_says(line, words, names):
    with pytest.raises((TypeError, AttributeError)) as caught:
        exec(line, names)
    assert words in str(caught.value)
    assert words in (Path(__file__).parents[1] / "docs" / "faq.md").read_text("utf-8")


def test_an_explained_error_keeps_nothing_alive():
    model = Net(nn.ReLU(), nn.Linear(3, 1))
    alive = weakref.ref(model)
    gc.disable()
    try:
        model(tb.ones(2))
    except RuntimeError:
        del model
    finally:
        survivor = alive()
        gc.enable()
    assert survivor is None
