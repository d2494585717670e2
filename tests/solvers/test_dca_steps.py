"""A history of DCA holds DCA's steps, which closed forms give."""

import numpy as np
import pytest

import nsopt as ns

t = ns.Variable()


def ratios(f, x0, minimiser, method, **options):
    result = ns.minimize(f, [x0], method=method, detailed=True, **options)
    errors = np.unique(result.history.x[:, 0] - minimiser)
    assert "escape" not in result.history
    return result, errors[:-1] / errors[1:]


@pytest.mark.parametrize("rho", [1, 10, 300])
@pytest.mark.parametrize(("f", "minimiser"), [((t - 1) ** 2 - abs(t), 1.5), ((t - 1) ** 2 + 1, 1)])
def test_every_proximal_step_is_proximal(f, minimiser, rho):
    result, found = ratios(f, 3.0, minimiser, ns.DCA(proximal=rho))
    np.testing.assert_allclose(found, rho / (rho + 2), atol=1e-4)
    assert result.status == ("optimal" if f.is_convex else "stationary")
    assert result[t] == pytest.approx(minimiser, abs=2e-4)


def test_slow_steps_are_not_boosted_unasked():
    result, found = ratios(ns.DCFunction(1e4 * t**2, 9999 * t**2), 1.0, 0, "dca", max_iter=40)
    np.testing.assert_allclose(found, 0.9999)
    assert result.status == "max_iter"


def test_a_check_that_finds_a_lower_point_lets_the_steps_go_on():
    result, found = ratios(ns.DCFunction(400 * t**2 + 1, 399 * t**2), 0.01, 0, "dca")
    np.testing.assert_allclose(found, 399 / 400)
    assert result.success and result.fun < 1 + 1e-6


def test_a_jump_off_a_maximum_is_marked():
    history = ns.minimize(t**4 - t**2, method="dca", detailed=True).history
    [jump] = np.flatnonzero(history.escape == 1)
    assert not history.x[:jump].any() and history.x[jump, 0] != 0


def test_a_convex_function_takes_one_step():
    result = ns.minimize(ns.norm(ns.Variable(3) - [1, 2, 3]) + 1, method="dca")
    assert (result.status, result.nit, result.fun) == ("optimal", 1, pytest.approx(1))


def test_the_steps_show_under_a_constraint_and_at_a_root():
    options = {"method": ns.DCA(proximal=10), "detailed": True, "max_iter": 20}
    steps = 1.5 + 1.5 * (10 / 12) ** np.arange(21)
    history = ns.minimize(
        (t - 1) ** 2 - abs(t), [3.0], constraints=[t**2 <= 100], **options
    ).history
    np.testing.assert_allclose(history.x[:, 0], steps, atol=2e-3)
    x = ns.minimize((t - 3) ** 2 + ns.sqrt(abs(t)), [6.0], **options).history.x[:8, 0]
    np.testing.assert_allclose(x[1:], (6 + 10 * x[:-1] - 0.5 / np.sqrt(x[:-1])) / 12, atol=1e-2)
