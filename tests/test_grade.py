"""Grading a class. The ways in which a process can fail are in slow/test_grade_faults.py."""

import codecs
import csv
import json

import numpy as np
import pytest

from tests.grading_class import COURSE, CUBE, SQUASH, grade, hand_in, write
from tinygrad_bp.cli import main
from tinygrad_bp.exercises.exercise import load_course
from tinygrad_bp.exercises.grading.answers import decode, encode
from tinygrad_bp.exercises.grading.results import Grade, Result, Status
from tinygrad_bp.exercises.grading.sheet import as_text, write_csv
from tinygrad_bp.exercises.grading.submissions import find_submissions


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a class")
    hand_in(folder, "=1+1", "print('stray')")
    hand_in(folder, "slope", "return {'a': a, 'z': a}")
    hand_in(folder, "raises", "1 / 0")
    hand_in(folder, "twice")
    write(folder / "class/twice/01_squash (1).py", SQUASH.format("return None"))
    write(folder / "class/twice/02_cube (1).py", CUBE)
    windows = SQUASH.format("# 反向传播").replace("\n", "\r\n").encode("utf-8-sig")
    write(folder / "class/李 娜/week 1/01 Squash (1).PY", windows)
    write(folder / "class/李 娜/02_cube.py.txt", CUBE)
    write(folder / "class/bo 02_cube.py", CUBE)
    write(folder / "class/packed.zip", "")
    return grade(folder)


def test_scores(graded):
    scores = {name: row["score"] for name, row in graded[1].items()}
    assert scores == {
        "'=1+1": "2",
        "bo 02_cube.py": "1",
        "packed.zip": "0",
        "raises": "1",
        "slope": "1",
        "twice": "1",
        "李 娜": "2",
    }


def test_feedback(graded):
    rows = graded[1]
    assert rows["raises"]["squash feedback"] == "error: line 4: ZeroDivisionError: division by zero"
    assert "the slope of the sigmoid at a is left out" in rows["slope"]["squash feedback"]
    assert "01_squash (1).py, 01_squash.py" in rows["twice"]["squash feedback"]
    assert rows["bo 02_cube.py"]["squash feedback"] == "not handed in"
    assert "not marked: packed.zip" in rows["packed.zip"]["note"]


def test_tally_and_progress(graded):
    done = graded[0]
    assert "squash: 2 of 7 passed" in done.stdout
    assert "1  the slope of the sigmoid at a is left out\n" in done.stdout
    assert "Look at twice" in done.stdout
    assert "7/7" in done.stderr
    assert "stray" not in done.stdout + done.stderr


def test_clutter_is_passed_over(tmp_path):
    write(tmp_path / "course.py", COURSE)
    for name in ["._02_cube.py", ".ipynb_checkpoints/02_cube.py", "__MACOSX/02_cube.py"]:
        write(tmp_path / "class/ann" / name, "")
        write(tmp_path / "class" / name, "")
    write(tmp_path / "class/ann/02_cube.py", CUBE)
    (ann,) = find_submissions(tmp_path / "class", load_course(tmp_path / "course.py"))
    assert ann.files == {"cube": [tmp_path / "class/ann/02_cube.py"]}


def test_answers_survive_json():
    given = {"a": np.array([[0.1, np.nan, -np.inf]]), "b": 2, "c": None, "d": "text"}
    back = decode(json.loads(json.dumps(encode(given))))
    np.testing.assert_array_equal(back["a"], given["a"], strict=True)
    assert (back["b"], back["c"], repr(back["d"])) == (2, None, "'text'")


@pytest.mark.parametrize(
    "text", ["=A1", "+1", "-1", "@x", "\tx", "\rx", " =A1", "007", "1-2", "1e5", "1" * 16]
)
def test_what_a_spreadsheet_would_change_is_marked_as_text(text):
    assert as_text(text) == "'" + text


def test_other_text_is_kept():
    assert [as_text(text) for text in ("a-b", "20231234", "")] == ["a-b", "20231234", ""]
    assert as_text("a;=A1") == "a;'=A1"


def test_an_existing_csv_is_kept(tmp_path):
    write(tmp_path / "grades.csv", "mine")
    grades = [Grade('Ng, "Al"', [Result(Status.PASSED)], "=A1")]
    written = write_csv(tmp_path / "grades.csv", ["cube"], grades, ";")
    assert (tmp_path / "grades.csv").read_text() == "mine"
    assert written.name == "grades-2.csv"
    assert written.read_bytes().startswith(codecs.BOM_UTF8)
    rows = list(csv.reader(written.read_text("utf-8-sig").splitlines(), delimiter=";"))
    assert rows[1] == ['Ng, "Al"', "1", "1", "1", "", "'=A1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "there is no folder"),
        ([".", "--course", "course.py"], "has no submissions"),
        ([".", "-o", "nowhere/grades.csv"], "cannot write"),
    ],
)
def test_bad_arguments(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "course.py", COURSE)
    with pytest.raises(SystemExit, match=message):
        main(["grade", *arguments])
