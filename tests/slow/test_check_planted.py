"""Mistakes planted in random networks are caught, placed and named, and never named wrongly."""

import re
from functools import cache

import pytest

from tests.planted_networks import KINDS, differing, planted

CASES = list(enumerate(list(KINDS) * 4))


def is_placed(network, plant, report):
    """Is first_wrong wrong, with nothing wrong in an earlier step of the backward pass?"""
    wrong = set(differing(network.gradients(), network.gradients(plant)))
    earliest = next(stage for stage in network.stages[::-1] if wrong & set(stage))
    return report.first_wrong in wrong & set(earliest)


def is_described(network, plant, sentence):
    """Does the sentence give the kind and place of a mistake that yields the planted numbers?"""
    sentence = sentence.partition(";")[0]  # The rest is advice.
    kind = next((kind for kind, words in KINDS.items() if re.search(words, sentence)), None)
    variables = {*network.inputs, *dict(network.forward)}
    names = variables & set(re.findall(r"\w+", sentence))
    lines = {int(line) for line in re.findall(r"line (\d+)", sentence)}
    # To blame one parameter's gradient is to say that the others are right.
    blamed = set(re.findall(r"^the gradient of (\w+)", sentence)) & set(network.inputs)
    numbers = network.gradients(plant)
    for other in network.plants:
        # A stray N is also a constant factor.
        if kind != other.kind and (kind, other.kind) != ("factor", "1/N"):
            continue
        if names or lines:
            is_there = names & other.place or lines & set(map(network.line_of, other.place))
        else:
            is_there = "loss" in other.place
        is_there = is_there and blamed <= set(other.formulas)
        if is_there and not differing(numbers, network.gradients(other)):
            return True
    return False


@cache
def trial(seed, kind):
    network, plant = planted(seed, kind)
    return network, plant, network.check(plant)


@pytest.mark.parametrize(("seed", "kind"), CASES)
def test_the_right_backward_pass_passes(seed, kind):
    network, _ = planted(seed, kind)
    report = network.check()
    assert report.verdict == "pass", f"{network.source()}\n{report}"
    assert report.mistake is None


@pytest.mark.parametrize(("seed", "kind"), CASES)
def test_a_mistake_is_caught_placed_and_not_misnamed(seed, kind):
    network, plant, report = trial(seed, kind)
    story = f"{network.source(plant)}\n{report}"
    assert report.verdict == "fail", story
    assert is_placed(network, plant, report), story
    assert report.mistake is None or is_described(network, plant, report.mistake), story


def test_nine_mistakes_in_ten_are_named():
    unnamed = [case for case in CASES if trial(*case)[2].mistake is None]
    assert len(unnamed) <= len(CASES) / 10, unnamed


def test_the_judge_refuses_another_kind_or_another_place():
    network, plant = planted(0, "missing slope")
    activation = next(name for name in plant.place if name.startswith("a"))
    assert is_described(network, plant, f"the slope at {activation} is left out")
    assert not is_described(network, plant, f"the sign at {activation} is wrong")
    assert not is_described(network, plant, "the slope at W1 is left out")
