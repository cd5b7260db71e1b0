"""The checker on programs in learners' own styles: each right, and with its typical slips."""

import re

import pytest

from tests import learner_programs as programs
from tests.planted_networks import KINDS

# The program, its slip, a pattern for the first wrong gradient, and the kind of mistake.
SLIPS = [
    (programs.column_vectors, "prime of a", r"zs\[2\]", "activation twice"),
    (programs.column_vectors, "no .T", r"zs\[0\]", "transposed"),
    (programs.class_that_updates, "new weights", "w1", "early update"),
    (programs.class_that_updates, "no slope", "w1", "missing slope"),
    (programs.parameter_and_cache_dicts, "Z1 for A1", ".*[Wb]1.*", "z for a"),
    (programs.parameter_and_cache_dicts, "no 1/m", ".*[Wb]2.*", "1/N"),
    (programs.softmax_in_place, "no mask", "[Wb]1", "missing slope"),
    (programs.softmax_in_place, "no reg", "W[12]", "dropped term"),
    (programs.character_rnn, "= for +=", "Why", "overwritten"),
    (programs.character_rnn, "no .T", "W[xh]h", "transposed"),
    (programs.scalar_values, "no slope", "n", "missing slope"),
    (programs.scalar_values, "= for +=", "w1", "overwritten"),
    (programs.xor_network, "given as gradients", "w_out.*", "sign"),
    (programs.xor_network, "subtracted", "w_out.*", "sign"),
    (programs.layer_objects, "no 2", "[wb]2", "factor"),
    (programs.layer_objects, "mean bias", "b2", "1/N"),
    (programs.logistic_regression, "1/N twice", "[wb]", "1/N"),
    (programs.word_embeddings, "+= on an index", "C", "repeated indices"),
    (programs.staged_batch_norm, "constant statistics", "x", "constant statistics"),
    (programs.staged_batch_norm, "wrong order", "gamma|beta", "swapped"),
]
PROGRAMS = [*dict.fromkeys(program for program, *_ in SLIPS), programs.lists_and_math]


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_right_program_passes(program):
    report = program(None)
    assert report.verdict == "pass", report
    assert report.mistake is None


@pytest.mark.parametrize(("program", "slip", "first_wrong", "kind"), SLIPS)
def test_a_slip_is_placed_and_named(program, slip, first_wrong, kind):
    report = program(slip)
    assert report.verdict == "fail", report
    assert re.fullmatch(first_wrong, report.first_wrong), report
    assert re.search(KINDS[kind], report.mistake or ""), report


def test_code_that_cannot_be_recorded_is_still_judged():
    report = programs.lists_and_math("no slope")
    assert report.verdict == "fail"
    assert report.first_wrong.startswith("w_hidden")
    assert report.mistake is None or re.search(KINDS["missing slope"], report.mistake)


def test_an_odd_mistake_is_placed_but_gets_no_name():
    report = programs.column_vectors("clipped")
    assert report.first_wrong == "zs[1]"
    assert report.mistake is None


@pytest.mark.parametrize(
    ("program", "slip", "name"),
    [
        (programs.softmax_in_place, "no mask", "hidden"),
        (programs.parameter_and_cache_dicts, "Z1 for A1", "A1"),
    ],
)
def test_a_mistake_is_told_by_a_real_name_not_a_throwaway(program, slip, name):
    mistake = program(slip).mistake
    assert name in mistake
    assert not re.search(r"\b_\b", mistake)
