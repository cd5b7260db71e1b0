"""What step_through() writes, read back without a browser. tests/slow/ drives the page itself."""

import itertools
import json
import re

import numpy as np
import pytest

import tinygrad_bp as tb


def data_in(path):
    pattern = r'<script id="data" type="application/json">(.*?)</script>'
    return json.loads(re.search(pattern, path.read_text(encoding="utf-8"))[1])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "steps.html"


@pytest.mark.parametrize("leaf", [tb.Value, lambda x: tb.Value([x])], ids=["scalar", "tensor"])
def test_the_page_is_the_same_before_and_after_backward(leaf, path):
    a, b = leaf(2.0), leaf(-3.0)
    c = a * b
    loss = c + a
    before = data_in(tb.step_through(loss, path))
    assert not a.grad
    loss.backward()
    after = data_in(tb.step_through(loss, path))
    assert (a.grad, b.grad) == (-2, 2)
    assert before == after
    assert {box["name"]: (box["value"], box["gradient"]) for box in after["boxes"]} == {
        "a": ([["2"]], [["−2"]]),
        "b": ([["−3"]], [["2"]]),
        "c": ([["−6"]], [["1"]]),
        "loss": ([["−4"]], [["1"]]),
    }


def test_a_forward_step_puts_the_numbers_into_the_formula(path):
    w, x = tb.Value([[1.0, 2.0], [3.0, 4.0]]), np.array([5.0, 6.0])
    z = w @ x
    step = data_in(tb.step_through(z.sum(), path, {"z": z}))["steps"][1]
    assert step["lines"] == [
        ["z = w @ x"],
        ["= ", [["1", "2"], ["3", "4"]], " @ ", [["5"], ["6"]], " = ", [["17"], ["39"]]],
    ]


def test_boxes_do_not_overlap_and_arrows_join_the_right_ones(path):
    weights = [tb.Value(float(number)) for number in range(12)]
    loss = sum(left * right for left, right in itertools.pairwise(weights))
    layout = data_in(tb.step_through(loss, path))["layout"]
    frames = layout["frames"]
    for one, other in itertools.combinations(frames, 2):
        assert any(
            one[start] + one[size] <= other[start] or other[start] + other[size] <= one[start]
            for start, size in [("left", "width"), ("top", "height")]
        )
    assert len(layout["arrows"]) >= 2 * 11
    for arrow in layout["arrows"]:
        points = re.findall(r"(-?[\d.]+),(-?[\d.]+)", arrow["path"])
        for end, (x, y) in [("source", points[0]), ("target", points[-1])]:
            frame = frames[arrow[end]]
            assert -2 <= float(x) - frame["left"] <= frame["width"] + 2
            assert -2 <= float(y) - frame["top"] <= frame["height"] + 2


def test_a_name_cannot_end_the_data_or_be_taken_for_a_placeholder(path):
    name = "</script><!--$script<0>权重"
    w = tb.Value([1.0, 2.0], label=name)
    data = data_in(tb.step_through((w * w).sum(), path))
    assert data["boxes"][0]["name"] == name
    assert path.read_text(encoding="utf-8").count("</script>") == 2


def test_a_long_graph_says_what_it_left_out(path):
    value = tb.Value(1.0)
    for _ in range(2000):
        value = value * 1.001
    data = data_in(tb.step_through(value, path, max_nodes=10))
    assert len(data["boxes"]) == 10
    assert "1,991" in data["steps"][0]["lines"][-1][0]


def test_a_lone_value_makes_a_page_in_a_new_folder(tmp_path):
    path = tmp_path / "lecture" / "steps.html"
    assert tb.step_through(tb.Value(2.0), str(path)) == path
    assert [step["phase"] for step in data_in(path)["steps"]] == ["start", "backward"]


def test_bad_arguments_are_refused_and_overwrite_nothing(path):
    path.write_text("last week's")
    with pytest.raises(TypeError, match="computed Value"):
        tb.step_through(3.0, path)
    with pytest.raises(TypeError, match="needs a file to write"):
        tb.step_through(tb.Value(1.0), {"a": 1})
    with pytest.raises(ValueError, match="must end in .html"):
        tb.step_through(tb.Value(1.0), path.with_suffix(".py"))
    assert path.read_text() == "last week's"
    assert list(path.parent.iterdir()) == [path]


def test_a_weight_that_a_long_loop_uses_has_few_arrows_and_says_so(path):
    w = h = tb.Value(0.5)
    for _ in range(40):
        h = h * w
    data = data_in(tb.step_through(h, path))
    assert data["boxes"][0]["note"] == "arrows to 16 of 40 uses"
    assert sum(arrow["source"] == 0 for arrow in data["layout"]["arrows"]) == 16
