"""What draw() says about a graph, read back from the rendered SVG."""

import re
import subprocess
import sys
import xml.etree.ElementTree as ET

import graphviz
import numpy as np
import pytest

import tinygrad_bp as tb
from tinygrad_bp import nn, optim
from tinygrad_bp.drawing import text

SVG = "{http://www.w3.org/2000/svg}"
KINDS = pytest.mark.parametrize(
    "leaf", [tb.Value, lambda x: tb.Value([x])], ids=["scalar", "tensor"]
)


def boxes(picture):
    """For each box's name, the rest of its text in one line."""
    found = {}
    for group in ET.fromstring(picture.pipe(format="svg")).iter(f"{SVG}g"):
        if group.get("class") == "node":
            name, *rest = (line.text.strip() for line in group.iter(f"{SVG}text"))
            found[name] = " ".join(rest).replace("shape (1,) ", "")
    return found


@KINDS
def test_values_and_gradients_before_and_after_backward(leaf):
    a, b = leaf(2.0), leaf(0.0)
    c = a * b
    loss = c + 3
    assert boxes(tb.draw(loss)) == {
        "a": "value 2 grad not yet",
        "b": "value 0 grad not yet",
        "c": "a × b value 0 grad not yet",
        "loss": "c + 3 value 3 grad not yet",
    }
    loss.backward()
    assert boxes(tb.draw(loss)) == {
        "a": "value 2 grad 0 dead grad",
        "b": "value 0 grad 2",
        "c": "a × b value 0 grad 1",
        "loss": "c + 3 value 3 grad 1",
    }


def test_the_xor_network_takes_twelve_boxes():
    w_ih, w_ho = tb.Value(np.zeros((3, 5))), tb.Value(np.ones((5, 1)))
    x, y = np.ones(3), tb.tensor([0.0])
    a_h = (x @ w_ih).sigmoid()
    y_hat = (a_h @ w_ho).sigmoid()
    loss = 0.5 * ((y_hat - y) ** 2).sum()
    loss.backward()
    picture = tb.draw(loss)
    drawn = boxes(picture)
    assert len(drawn) == 12
    assert picture.source.count("->") == 11
    assert drawn["x"] == "shape (3,) value 1 1 1"
    assert drawn["v1"].startswith("x @ w_ih shape (5,)")
    assert drawn["v3"].startswith("y_hat − y")
    assert drawn["w_ho"].endswith("grad" + f" {w_ho.grad[0, 0].item():.4f}" * 5)


def test_a_mixed_graph_tells_zero_from_not_yet():
    s = tb.Value(3.0)
    twice = s * 2
    loss = (tb.tensor([1.0, -1.0]) * twice).sum()
    tb.autograd.grad(loss, s, retain_graph=True)  # fills in no .grad
    assert boxes(tb.draw(loss))["s"] == "value 3 grad not yet"
    loss.backward()
    drawn = boxes(tb.draw(loss))
    assert drawn["s"] == "value 3 grad 0 dead grad"
    assert drawn["twice"] == "s × 2 value 6 grad 0 dead grad"


@KINDS
def test_a_gradient_from_another_graph_is_marked(leaf):
    w = leaf(2.0)
    (w * 5).backward()
    assert boxes(tb.draw(w * 7))["w"] == "value 2 earlier grad 5"


@KINDS
def test_a_step_marks_the_weight_as_changed(leaf):
    w = leaf(2.0)
    loss = w * w
    loss.backward()
    assert "changed" not in tb.draw(loss).source
    optim.SGD([w], lr=0.25).step()
    drawn = boxes(tb.draw(loss))
    assert re.fullmatch("changed since forward (value 2 )?now 1 grad 4", drawn["w"])
    assert drawn["loss"] == "w × w value 4 grad 1"


def test_swapped_data_and_refilled_constants_are_marked():
    w, x = tb.Value([2.0]), tb.tensor([3.0], dtype=tb.float64)
    loss = w * x
    w.data = tb.tensor([7.0], dtype=tb.float64)
    x[0] = 9.0
    drawn = boxes(tb.draw(loss))
    assert drawn["w"] == "changed since forward value 2 now 7 grad not yet"
    assert drawn["x"] == "changed since forward now 9"


def test_an_update_in_place_shows_each_step_with_its_own_value():
    h = tb.Value([2.0], label="w") * 3
    h += 1
    drawn = boxes(tb.draw(h))
    assert drawn["v1"].startswith("w × 3 value 6")
    assert drawn["h"].startswith("v1 + 1 value 7")


@KINDS
def test_given_names_beat_labels_which_beat_variables(leaf):
    a, b, c, v1 = leaf(1.0), leaf(2.0), leaf(3.0), leaf(4.0)
    a.label, b.label = "unused", "label"
    drawn = boxes(tb.draw(a * b * c * v1, {"given": a}))
    assert set(drawn) == {"given", "label", "c", "v1", "v2", "v3", "v4"}


def test_parameters_take_their_path_in_the_outermost_module():
    model = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 1, bias=False))
    layer = model[0]
    p = layer.weight
    drawn = boxes(tb.draw(model(tb.ones(2))))
    assert {"model.0.weight", "model.0.bias", "model.2.weight"} <= set(drawn)
    assert text.number(p[0, 0].item())[:4] in drawn["model.0.weight"]


def test_values_in_lists_and_frozen_scalars_are_named():
    w = [[tb.Value(1.0), tb.Value(2.0)]]
    x = tb.Value(5.0).requires_grad_(False)
    drawn = boxes(tb.draw(w[0][0] * x + w[0][1] * x))
    assert drawn["v2"].startswith("w[0][1] × x")
    assert drawn["x"] == "value 5"


def test_rows_of_one_table_are_not_mixed_up():
    table, w = tb.tensor([[1.0, 2.0], [3.0, 4.0]]), tb.ones(2, requires_grad=True)
    first = table[0]
    drawn = boxes(tb.draw(w * first + w * table[1]))
    assert drawn["first"].endswith("value 1 2")
    assert drawn["v2"].endswith("value 3 4")


def test_large_tensors_get_a_summary():
    w = tb.Value(np.arange(1000.0).reshape(10, 100))
    loss = ((w * 2) + 1).sum()
    loss.backward()
    drawn = boxes(tb.draw(loss))
    assert drawn["w"].startswith("shape (10, 100) value min 0 max 999 mean 499.5 std 288.7 grad")
    assert drawn["v1"].endswith("value not kept grad not kept")


def test_a_summary_counts_what_is_not_finite():
    lines = text.rows(np.array([np.nan, np.inf, -np.inf, *[2.0] * 20]))
    assert lines[0] == ["min", "2"]
    assert lines[-2:] == [["NaN", "1 of them"], ["±∞", "2 of them"]]


def test_a_tiny_entry_is_never_rounded_to_zero():
    assert text.rows(np.array([0.5, 1e-9, 0.0])) == [["0.5"], ["1.00e−9"], ["0"]]


@pytest.mark.parametrize("shape", [(0,), (2, 0), (1, 1, 3), (2, 2, 2), (9,)])
def test_any_shape_is_drawn(shape):
    x = tb.ones(shape, requires_grad=True)
    loss = x.sum()
    loss.backward()
    assert boxes(tb.draw(loss))["x"].startswith(f"shape {shape} value")


@KINDS
def test_a_deep_graph_is_folded_and_says_so(leaf):
    x = y = leaf(1.0)
    for step in range(3000):
        y = y + 1.0
        if step == 999:
            middle = y
    drawn = boxes(tb.draw(y))
    assert set(drawn) == {"x", "middle", "y"}
    assert drawn["middle"] == f"… + 1 value {middle.item():g} grad not yet 999 steps folded: add"
    assert drawn["y"].endswith("1,999 steps folded: add")
    assert drawn["x"] == f"value {x.item():g} grad not yet"


def test_a_wide_graph_is_cut_down_too():
    w = tb.Value([1.0])
    wide = tb.cat([w] * 500 + [tb.ones(1, dtype=tb.float64) for _ in range(500)])
    picture = tb.draw(wide, max_nodes=3)
    assert set(boxes(picture)) == {"Nodes left out: 497", "w", "v1", "v2", "v3", "wide"}
    assert picture.source.count("->") == 5


@pytest.mark.parametrize(
    ("compute", "formula"),
    [
        (lambda x: x[0], "x[0]"),
        (lambda x: x[:, 1::2], "x[:, 1::2]"),
        (lambda x: x[[1, 0]], "x[[1, 0]]"),
        (lambda x: x.sum(), "sum(x)"),
        (lambda x: x.sum(1), "sum(x, dim=1)"),
        (lambda x: x.T, "permute(x, dims=(1, 0))"),
        (lambda x: (-2) * x, "(−2) × x"),
        (lambda x: -x, "−x"),
    ],
)
def test_formulas(compute, formula):
    x = tb.ones(2, 3, requires_grad=True)
    y = compute(x)
    assert re.split(" shape | value ", boxes(tb.draw(y))["y"])[0] == formula


@pytest.mark.parametrize(
    "name",
    [
        *['say "w"', "it's", "<w>", "</b><img src='w'/>", "{a|b}", "a:b", "]]>", "<!--"],
        *["a&b", "&amp;", "&#65;", "θ", "权重", r"\nabla", r"\lambda", r"\N\G", "w\\", "a\\\\b"],
    ],
)
def test_names_stay_text(name):
    x = tb.Value(1.0)
    drawn = boxes(tb.draw(x * 2, {name: x}))
    assert drawn[name] == "value 1 grad not yet"
    assert drawn["v1"].startswith(f"{name} × 2")


def test_unprintable_and_endless_names_are_spelled_out_and_shortened():
    drawn = boxes(tb.draw(tb.Value(1.0, label="a\0\n\ud800") * tb.Value(1.0, label="w" * 50_000)))
    assert {r"a\x00\n\ud800", "w" * 200 + "…"} <= set(drawn)


@pytest.mark.parametrize(
    ("suffix", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF")]
)
def test_it_renders_with_an_empty_path(suffix, start, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    picture = tb.draw(tb.Value(1.0) * 2)
    assert isinstance(picture, graphviz.Digraph)
    assert picture.pipe(format=suffix).startswith(start)
    picture.render(outfile=tmp_path / f"a.{suffix}", cleanup=True)
    picture.render(tmp_path / "b", format=suffix, cleanup=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"a.{suffix}", f"b.{suffix}"]
    assert all(path.read_bytes().startswith(start) for path in tmp_path.iterdir())
    with pytest.raises(FileExistsError):
        picture.render(outfile=tmp_path / f"a.{suffix}", raise_if_result_exists=True)


def test_it_shows_itself_in_a_notebook():
    assert "<svg" in tb.draw(tb.Value(1.0) * 2)._repr_mimebundle_()["image/svg+xml"]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for dot is a shell script")
def test_without_pygraphviz_it_needs_dot_or_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    picture = tb.draw(tb.Value(1.0) * 2)
    assert picture.source.startswith("digraph")
    with pytest.raises(ImportError, match="from the draw extra.*pip install"):
        picture.pipe(format="svg")

    dot = tmp_path / "dot"
    dot.write_text('#!/bin/sh\necho "$@"\n/bin/cat\n')
    dot.chmod(0o755)
    assert picture.pipe(format="svg", encoding="utf-8") == f"-Kdot -Tsvg\n{picture.source}"


def test_importing_the_package_leaves_graphviz_alone():
    script = "import sys, tinygrad_bp; sys.exit('graphviz' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_bad_input_is_explained():
    w = tb.Value(1.0)
    with pytest.raises(TypeError, match=r"draw\(model\(x\)\)"):
        tb.draw(nn.Linear(1, 1))
    with pytest.raises(RuntimeError, match="requires_grad=True"):
        tb.draw(tb.ones(2) * 2)
    with pytest.raises(TypeError, match="each name to its value"):
        tb.draw(w, {w: "w"})
    with pytest.raises(ValueError, match="max_nodes"):
        tb.draw(w, max_nodes=0)
