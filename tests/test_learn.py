"""The learner's commands, on a small course of the tests' own."""

import io
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from tinygrad_bp import exercises
from tinygrad_bp.cli import main
from tinygrad_bp.drawing import picture
from tinygrad_bp.exercises import learn
from tinygrad_bp.exercises.exercise import ExerciseError, exercise_for, load_course
from tinygrad_bp.exercises.marking import describe_error, mark, trials

COURSE = '''
import numpy as np
from numpy.typing import NDArray
from tinygrad_bp.exercises import Exercise

X = np.array([1.0, -2.0])


def squash(z: NDArray) -> NDArray:
    return np.tanh(z)


def neuron(w: NDArray) -> float:
    """Not for the learner."""
    z = X * w  # entry by entry
    a = squash(z)
    return np.sum(a**2)


def answer(w):
    a = squash(X * w)
    d_z = 2 * a * (1 - a**2)
    return {"a": 2 * a, "z": d_z, "w": d_z * X}


def square(x):
    loss = x**2
    return loss


EXERCISES = [
    Exercise("neuron", neuron, lambda random: (random.uniform(0.1, 0.9, 2),), ("a", "z", "w"),
             lesson='Find δ, \\\\N and """.', hints=("First.", "Second."), solution=answer),
    Exercise("step", square, lambda random: (random.normal(),), ("x",),
             expected=lambda x: {"x": 0.8 * x}, traps={"it goes uphill": lambda x: {"x": 1.2 * x}}),
]
'''
RIGHT = {"a": "2 * a", "z": "d_a * (1 - a**2)", "w": "d_z * X"}


@pytest.fixture
def course(tmp_path):
    path = tmp_path / "course.py"
    path.write_text(COURSE, "utf-8")
    return path


@pytest.fixture
def work(tmp_path, course, monkeypatch, capsys):
    """The first file of a new folder, which is the current one."""
    main(["learn", "init", str(tmp_path / "my work"), "--course", str(course)])
    monkeypatch.chdir(tmp_path / "my work")
    capsys.readouterr()
    return tmp_path / "my work" / "01_neuron.py"


def fill(path, **answers):
    text = path.read_text("utf-8")
    for name, formula in answers.items():
        text = text.replace(f"d_{name} = None", f"d_{name} = {formula}")
    path.write_text(text, "utf-8")


def line_of(path, words):
    lines = path.read_text("utf-8").splitlines()
    return next(number for number, line in enumerate(lines, start=1) if words in line)


def test_a_stub_stands_alone_and_is_not_passed(work):
    text = work.read_text("utf-8")
    assert [line for line in text.splitlines() if "import" in line] == ["import numpy as np"]
    assert "z = X * w  # entry by entry" in text and "Not for the learner" not in text
    assert "<svg" in work.with_suffix(".svg").read_text("utf-8")
    assert exercises.check().missing == ["a", "z", "w"]


def test_a_partial_answer_gets_partial_feedback(work, capsys):
    fill(work, a=RIGHT["a"])
    with pytest.raises(SystemExit, match="1"):
        main(["learn", "check"])
    out = capsys.readouterr().out
    assert "right so far: a" in out and "not done yet: z, w" in out


def test_a_mistake_is_named_and_drawn_without_the_courses_line_numbers(work, capsys):
    fill(work, **RIGHT | {"z": "d_a"})
    result = exercises.check()
    assert (result.right, result.first_wrong) == (["a"], "z")
    assert "tanh" in result.mistake and "line" not in result.mistake
    assert "Line:" in capsys.readouterr().out
    assert "first wrong" in work.with_suffix(".marked.svg").read_text("utf-8")


def test_commands_move_on_after_a_pass(work, capsys):
    fill(work, **RIGHT)
    for name in ("1", "neuron", work.name):
        main(["learn", "check", name])
    assert capsys.readouterr().out.count("PASS") == 3
    assert exercises.check().missing == ["x"]
    exercises.list()
    assert "1 of 2 passed" in capsys.readouterr().out


def test_nothing_is_overwritten(work, course):
    fill(work, a="a")
    exercises.check()
    exercises.check()
    (marked,) = work.parent.glob("*.marked*")  # an untouched graph is replaced
    marked.write_bytes(marked.read_bytes().replace(b"first wrong", b"my own note"))
    work.with_suffix(".svg").write_text("my drawing")
    before = {path: path.read_bytes() for path in work.parent.iterdir()}
    exercises.init(".", course=course)
    exercises.check()
    exercises.solution()
    assert {path: path.read_bytes() for path in before} == before
    assert work.with_suffix(".marked-2.svg").exists()


def test_courses_do_not_mix(work, course, tmp_path):
    other = tmp_path / "other.py"
    other.write_bytes(course.read_bytes())
    with pytest.raises(ExerciseError, match="another course"):
        exercises.init(".", course=other)
    (tmp_path / f"01_{load_course()[0].name}.py").touch()
    with pytest.raises(ExerciseError, match="another course"):
        exercises.init(tmp_path, course=course)


def test_pictures_are_optional(tmp_path, course, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setattr(picture.shutil, "which", lambda name: None)
    exercises.init(tmp_path, course=course)
    fill(tmp_path / "01_neuron.py", a="a")
    assert exercises.check(folder=tmp_path).first_wrong == "a"
    assert not list(tmp_path.glob("*.svg"))


@pytest.mark.parametrize(
    ("formula", "words"),
    [("2 * * a", "SyntaxError"), ("b", "NameError"), ("__import__('sys').exit(0)", "exit()")],
)
def test_an_error_is_placed_at_the_learners_line(work, formula, words):
    fill(work, a=formula)
    message = exercises.check().message
    assert message.startswith(f"line {line_of(work, 'd_a =')}: ") and words in message


def test_a_windows_file_passes_on_an_ascii_console(work, monkeypatch):
    fill(work, **RIGHT | {"a": "2 * a; print('δ')  # 梯度"})
    work.write_bytes(work.read_text("utf-8").replace("\n", "\r\n").encode("utf-8-sig"))
    console = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", console)
    assert exercises.check(1)
    exercises.solution(1)
    assert console.buffer.getvalue().count(b"\\u03b4") == 1


def test_watch_survives_errors_and_ends_on_a_pass(work, monkeypatch, capsys):
    stub = work.read_text("utf-8")
    saves = iter([{"a": "("}, {"a": "__import__('sys').exit()"}, RIGHT])

    def save(seconds):
        work.write_text(stub, "utf-8")
        fill(work, **next(saves))

    monkeypatch.setattr(learn.time, "sleep", save)
    exercises.watch("neuron")
    out = capsys.readouterr().out
    assert out.index("SyntaxError") < out.index("exit()") < out.index("PASS")


def test_hints_come_one_by_one_and_the_printed_solution_passes(work, capsys):
    main(["learn", "hint"])
    assert "Second." not in capsys.readouterr().out
    main(["learn", "hint", "--count", "2"])
    assert "Second." in capsys.readouterr().out
    main(["learn", "solution"])
    key, code = capsys.readouterr().out.split("A model answer:")
    assert "∂loss/∂z" in key
    work.write_text(code, "utf-8")
    assert exercises.check(1)


def test_a_function_is_checked_and_may_edit_its_inputs(course):
    def backward(w):
        w *= [1, -2]
        a = np.tanh(w)
        return {"a": 2 * a, "z": 2 * a * (1 - a**2), "w": 2 * a * (1 - a**2) * [1, -2]}

    assert exercises.check(backward, course=course)
    result = exercises.check("step", lambda x: {"x": 1.2 * x}, course=course)
    assert result.mistake == "it goes uphill"


def test_the_documented_course_works(tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "exercises.md").read_text("utf-8")
    course = tmp_path / "course.py"
    course.write_text(re.findall(r"(?s)```python\n(.*?)```", page)[-1], "utf-8")
    exercises.init(tmp_path, course=course)
    fill(tmp_path / "01_softplus.py", a="2 * (a - y)", z="d_a / (1 + np.exp(-z))", w="x.T @ d_z")
    assert exercises.check("softplus", folder=tmp_path)


def test_a_hard_coded_answer_fails(course):
    neuron = load_course(course)[0]
    numbers = neuron.solution(*trials(neuron, seed=0)[0])
    assert exercises.check("neuron", lambda w: numbers, course=course).first_wrong == "a"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (None, "returned None"),
        ((1, 2), "type tuple"),
        ({"da": 1}, "names asked for are a, z, w"),
        ({"a": "2a"}, "must be a real number"),
        ({"a": np.ones((2, 1))}, "should have shape (2,)"),
        ({"a": np.ones(3)}, "should have shape (2,)"),
        ({"a": np.full(2, np.nan)}, "a is wrong"),
    ],
)
def test_any_answer_is_explained(course, answer, words):
    neuron = load_course(course)[0]
    result = mark(neuron, trials(neuron, seed=0)[:1], [answer])
    assert not result.passed and words in result.message


def test_a_file_is_known_by_its_name(course):
    neuron, step = both = load_course(course)
    assert exercise_for("Li Na 02_Step (1).py", both) is step
    assert exercise_for("step 01_neuron.py", both) is neuron
    assert exercise_for("steps.py", both) is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "9"], "no exercise 9"),
        (["list", "--dir", ".."], "no exercises in"),
        (["check", "--course", "none.py"], "no course file"),
        (["init", "01_neuron.py"], "exists"),
    ],
)
def test_a_bad_command_gets_one_line(work, arguments, words):
    with pytest.raises(SystemExit, match=words):
        main(["learn", *arguments])


@pytest.mark.parametrize(
    ("line", "tip"),
    [("np.ones(2) ^ 2", "x**2"), ("cos(1)", "np.cos"), ("None * 2", "still None"), ("2x", "star")],
)
def test_a_beginners_slip_gets_a_tip(line, tip):
    with pytest.raises((TypeError, NameError, SyntaxError)) as caught:
        eval(line, {"np": np})
    assert tip in describe_error(caught.value, "slip.py")


Numbers = np.ndarray | float


def test_the_types_of_variables_stay_out_of_a_stub():
    def forward(x: Numbers) -> Numbers:
        y: Numbers = 2 * x
        z: Numbers = y * y
        return z + 1

    text = exercises.stub(exercises.Exercise("typed", forward, lambda _: (1.5,), deltas=("y",)))
    assert "    y = 2 * x\n    z = y * y\n" in text
    assert "Numbers" not in text


@pytest.mark.parametrize(
    ("original", "edited"),
    [
        ("z = X * w", "z = X * w + 1"),
        ("return np.tanh(z)", "return np.sin(z)"),
        ("X = np.array([1.0, -2.0])", "X = np.array([1.0, 2.0])"),
    ],
)
def test_an_edit_of_the_forward_code_is_pointed_out(work, capsys, original, edited):
    fill(work, **RIGHT)
    work.write_text(work.read_text("utf-8").replace(original, edited), "utf-8")
    assert not exercises.check(1)
    out = " ".join(capsys.readouterr().out.split())
    assert f"You have `{edited}` where the exercise has `{original}`. Marking uses" in out


def test_an_edit_is_pointed_out_in_a_function_too(course, capsys):
    def answer(w):
        a = np.sin(w)
        return {"a": 2 * a}

    exercises.check("neuron", answer, course=course)
    assert "You have `a = np.sin(w)`" in capsys.readouterr().out


def test_no_edit_is_seen_in_a_wrong_gradient_or_a_right_answer(work, capsys):
    fill(work, a="a")
    assert exercises.check(1).first_wrong == "a"
    text = work.read_text("utf-8").replace("d_a = a", "d_a = 2 * a").replace("X * w", "w * X")
    work.write_text(text, "utf-8")
    assert exercises.check(1).right == ["a"]
    assert "You have" not in capsys.readouterr().out
