import numpy as np
import pytest

from nsopt.problems import auc

LOSSES = {
    "hinge": lambda xi, R: xi,
    "soft": lambda xi, R: xi**2,
    "hard": lambda xi, R: xi > 0,
    "ramp": np.minimum,
}


@pytest.mark.parametrize("loss", LOSSES)
def test_no_offset_has_a_lower_loss(loss):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        y = rng.permutation([1, -1, *rng.choice([1, -1], rng.integers(0, 12))])
        scores = rng.integers(-3, 4, len(y)) * 1.0 if seed % 2 else rng.standard_normal(len(y))
        R, weight = rng.choice([0.01, 0.5, 1, 2, 1e18]), rng.uniform(1, 1 + seed % 3, len(y))
        b = auc.offset(scores, y, loss, ramp=R, weight=weight)
        trials = np.concatenate([[b], -scores, np.linspace(-12, 12, 4801)])
        totals = LOSSES[loss](np.maximum(-y * (scores + trials[:, None]), 0), R) @ weight
        assert totals[0] <= totals.min() + 1e-10, seed


@pytest.mark.parametrize("loss", LOSSES)
def test_separated_classes_get_the_middle(loss):
    assert auc.offset([0, 1, 4, 9], [-1, -1, 1, 1], loss) == -2.5


@pytest.mark.parametrize(
    ("loss", "b"), [("hinge", -1.5), ("soft", -1.5), ("hard", -4), ("ramp", -4)]
)
def test_takes_the_middle_of_the_widest_interval(loss, b):
    """The hard and ramp losses are least for thresholds in [0, 1] and [2, 6]."""
    assert auc.offset([0, 1, 2, 6], [-1, 1, -1, 1], loss, ramp=0.1) == pytest.approx(b)


def test_a_bounded_interval_beats_an_unbounded_one():
    assert auc.offset([0, 1, 3], [1, -1, 1], "hard") == -2


@pytest.mark.parametrize("loss", ["hard", "ramp"])
def test_gives_up_a_class_if_that_is_best(loss):
    scores = np.arange(3.0)
    assert (scores + auc.offset(scores, [1, -1, -1], loss, ramp=0.1) < 0).all()
    assert (scores + auc.offset(scores, [1, 1, -1], loss, ramp=0.1) > 0).all()


def test_bad_input():
    with pytest.raises(ValueError, match="'hinge', 'soft'"):
        auc.offset([0, 1], [-1, 1], "log")
    with pytest.raises(ValueError, match="ramp"):
        auc.offset([0, 1], [-1, 1], "ramp", ramp=0)
    with pytest.raises(ValueError, match="finite"):
        auc.offset([0, np.nan], [-1, 1])
