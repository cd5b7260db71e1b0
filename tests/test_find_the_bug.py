"""The checker leads to each bug of the diabetes network's backward pass in turn."""

import re

import tinygrad_bp as tb
from examples import find_the_bug
from tests.planted_networks import KINDS


def test_each_report_leads_to_the_next_bug():
    parameters = find_the_bug.live_start()
    first, second, repaired = (
        tb.check(find_the_bug.loss, parameters, find_the_bug.backward(parameters, *rules))
        for _, *rules in find_the_bug.LESSON
    )
    assert first.first_wrong == "z2"
    assert re.search(KINDS["slope formula"], first.mistake or ""), first
    assert "sigmoid" in first.mistake and "a2" in first.mistake
    assert second.first_wrong == "z1"
    assert re.search(KINDS["missing sum"], second.mistake or ""), second
    assert repaired.verdict == "pass", repaired


def test_the_lesson_prints_two_failures_and_a_pass(capsys):
    find_the_bug.main()
    verdicts = re.findall(r"^(?:FAIL|PASS|UNSURE)", capsys.readouterr().out, re.MULTILINE)
    assert verdicts == ["FAIL", "FAIL", "PASS"]
