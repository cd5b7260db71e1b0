from examples import moons


def test_scalars_learn_the_moons():
    assert moons.main() >= 0.97
