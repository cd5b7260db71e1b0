import xml.etree.ElementTree as ET

import numpy as np
import pytest

import tinygrad_bp as tb
from examples import find_the_bug
from tinygrad_bp import nn

SVG = "{http://www.w3.org/2000/svg}"
KINDS = {"first wrong", "wrong", "inherited", "right"}


def read(picture):
    """The lines of each box, by the name at its top, and the caption."""
    graph = ET.fromstring(picture.pipe(format="svg")).find(f"{SVG}g")
    nodes = [group for group in graph.iter(f"{SVG}g") if group.get("class") == "node"]
    boxes = [[text.text for text in node.iter(f"{SVG}text")] for node in nodes]
    caption = " ".join(text.text for text in graph.findall(f"{SVG}text"))
    return {box[0]: box[1:] for box in boxes}, caption


def kinds(boxes):
    return {name: line for name, lines in boxes.items() for line in lines if line in KINDS}


def chain(w, v):
    z = 2 * w
    a = z**2
    return a * v


def test_first_wrong_inherited_and_right_are_told_apart():
    report = tb.check(chain, (1.5, 4.0), {"a": 4.0, "v": 9.0, "z": 12.0, "w": 24.0})
    boxes, caption = read(report.draw())
    assert kinds(boxes) == {"a": "right", "v": "right", "z": "first wrong", "w": "inherited"}
    assert "12 ≠ 24" in boxes["z"] and "24 ≠ 48" in boxes["w"]
    assert boxes["z"][boxes["z"].index("grad") + 1] == "24"
    assert "z is the first wrong" in caption and report.mistake[:30] in caption


def test_a_passed_check_marks_all_as_right():
    boxes, caption = read(tb.check(chain, (1.5, 4.0), (48.0, 9.0)).draw())
    assert kinds(boxes) == {"w": "right", "v": "right"} and caption.startswith("PASS")


def test_a_small_error_gets_the_digits_that_show_it():
    boxes, _ = read(tb.check(chain, (1.5, 4.0), (48.001, 9.0)).draw())
    assert "48.001 ≠ 48" in boxes["w"]


def test_a_gradient_of_the_wrong_shape():
    boxes, _ = read(tb.check(lambda w: np.sum(w * w), ([1.0, 2.0],), ([1.0, 2.0, 3.0],)).draw())
    assert "shape (3,) ≠ (2,)" in boxes["w"]


def test_the_diabetes_network_in_the_learners_names():
    bug = find_the_bug
    parameters = bug.live_start()
    by_hand = bug.backward(parameters, bug.right_slope, bug.faulty_carry_back)
    boxes, _ = read(tb.check(bug.loss, parameters, by_hand).draw())
    right = dict.fromkeys(["z3", "W3", "b3", "z2", "W2", "b2"], "right")
    assert kinds(boxes) == right | {"z1": "first wrong", "W1": "inherited", "b1": "inherited"}
    assert {"x", "y", "a1"} <= set(boxes)


def test_a_module_with_a_wrong_custom_derivative():
    tb.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Activation(np.sin, np.sin))
    report = tb.check(lambda: model(tb.ones(2)).sum(), model)
    picture = report.draw()
    assert kinds(read(picture)[0]) == {"0.weight": "first wrong"}
    assert "autodiff ≠ true" in picture.source and "changed" not in picture.source
    assert model[0].weight.grad is None


def test_the_first_wrong_one_is_drawn_however_long_the_graph():
    def long(w):
        z = w * 2
        total = z
        for _ in range(300):
            total = total * 1.001
        return total

    for w in (1.0, tb.Value(1.0)):
        boxes, _ = read(tb.check(long, (w,), {"z": 1.0}).draw(max_nodes=10))
        assert kinds(boxes) == {"z": "first wrong"} and len(boxes) <= 12


def test_a_wrong_gradient_of_an_unused_input_is_drawn():
    boxes, _ = read(tb.check(lambda w, unused: w * w, (1.0, 2.0), (2.0, 5.0)).draw())
    assert kinds(boxes) == {"w": "right", "unused": "first wrong"}


def test_names_stay_text():
    key = '<b>"权" & {\\N}'
    report = tb.check(lambda p: p[key] ** 2, ({key: 1.0},), ({key: 3.0},))
    boxes, caption = read(report.draw())
    assert kinds(boxes) == {report.first_wrong: "first wrong"} and report.first_wrong in caption


def test_a_check_without_a_recording_says_so():
    report = tb.check(lambda w: float(np.asarray(w)[0]) ** 2, ([1.0],), ([3.0],))
    with pytest.raises(ValueError, match="no graph.*cannot be recorded.*print"):
        report.draw()
