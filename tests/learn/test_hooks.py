"""Subclass any built-in estimator and override one hook: it acts, or fit says why it cannot."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import nsopt as ns
from nsopt import _models, learn

BASES = [_models.estimator_class(name) for name in _models.MODELS]
BASES.remove(learn.BagSVMClassifier)  # whose hooks see no instance's columns: see test_bag_svm.py
OF_BAGS = [base for base in BASES if base.takes == "bags"]
OF_ROWS = [base for base in BASES if base.takes != "bags"]
ONE_RUN = {"inside": 1, "n_planes": 2}


def every(bases=BASES):
    return pytest.mark.parametrize("base", bases, ids=lambda base: base.__name__)


def data_for(base):
    """The class 1 is a cloud at (2, −2, 0), so each model wants a second coordinate below 0."""
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    X = rng.normal(size=(24, 3)) + np.outer(y, [2, -2, 0])
    if base.takes == "bags":
        return [np.vstack([rng.normal(size=3), x]) for x in X], y
    return X, np.where(np.arange(24) < 18, y, -1) if base.takes == "unlabeled" else y


def fit(base, parameters=None, **hooks):
    model = type("Own", (base,), hooks)()
    model.set_params(**{k: v for k, v in ONE_RUN.items() if k in model.get_params()})
    return model.set_params(**parameters or {}).fit(*data_for(base))


def first_variable(base):
    """The name of w, W or center."""
    return next(iter(base().variables(3)))


def second_coordinate(base, values):
    """That of w, of the centre, or of the planes' normals, which point outwards."""
    name = first_variable(base)
    return -values[name][:, 1] if name == "W" else values[name][1]


def passing_on(base):
    """Every hook of a built-in model, as an override that only calls it."""

    def override(name):
        return lambda self, *args, **keywords: getattr(base, name)(self, *args, **keywords)

    def scores(self, X, residual, **variables):
        return base.scores(self, X, residual=residual, **variables)

    names = ["variables", "objective", "constraints", "start", "find_solution"]
    names += ["pool"] * (base.takes == "bags")
    return {name: override(name) for name in names} | {"scores": scores}


@pytest.mark.parametrize(
    ("base", "parameters"),
    [
        *((base, {}) for base in BASES),
        (learn.MILClassifier, {"pooling": "mean"}),
        (learn.PolyhedralClassifier, {"C": None}),
        (learn.SphericalClassifier, {"center": "barycenter"}),
        (learn.TransductiveSVMClassifier, {"C": "auto"}),
    ],
)
def test_hooks_that_only_call_the_built_in_ones_take_the_same_steps(base, parameters):
    X, y = data_for(base)
    labels = np.array(["normal", "cancer", -1], dtype=object)[y]
    plain = base(**parameters).fit(X, labels)
    own = type("Own", (base,), passing_on(base))(**parameters).fit(X, labels)
    assert_array_equal(own.decision_function(X), plain.decision_function(X))
    for name in ("status", "message", "nit", "nfev", "fun"):
        assert getattr(own.result_, name) == getattr(plain.result_, name)
    assert (own.positive_by_, own.orientation_) == (plain.positive_by_, plain.orientation_)


@pytest.mark.parametrize(
    ("loss", "fits"),
    [
        (lambda margin: ns.maximum(0, 1 - margin), 1),
        (lambda margin: ns.pos(1.001 - margin), 2),
        (lambda margin: ns.maximum(0, 1 - margin, -1e6 - 2 * margin), 2),
        (lambda margin: ns.minimum(1e9, ns.pos(1 - margin)), 2),
    ],
    ids=["spelt otherwise", "another margin", "a far piece", "a far cap"],
)
def test_only_the_same_formula_is_known_to_treat_the_classes_alike(loss, fits):
    calls = []

    class Own(learn.SVMClassifier):
        def scores(self, X, w, b):
            return b + w @ X.T

        def objective(self, data, w, b):
            losses = data.weight * loss(data.y * self.scores(data.X, w, b))
            return self.C * losses.sum() + 0.5 * ns.sum(w**2)

        def find_solution(self, data, previous, options):
            calls.append(data)
            return super().find_solution(data, previous, options)

    X, y = data_for(learn.SVMClassifier)
    Own(C=0.3).fit(X, np.where(y, "a", "b"))
    assert len(calls) == fits


def test_an_auc_with_its_own_spelling_of_the_scores_keeps_the_proof():
    own = fit(
        learn.AUCClassifier,
        scores=lambda self, X, w, b: b + w @ X.T,
        pool=lambda self, scores, groups: -ns.min(-scores, groups=groups),
    )
    assert own.result_.status == "optimal"
    assert own.auc_ == own.auc_bound_ == fit(learn.AUCClassifier).auc_


def test_a_strategy_that_encloses_one_side_gets_the_positive_class():
    class OneSide(learn.PolyhedralClassifier):
        find_solution = learn.DCClassifier.find_solution

    X = rows_and_signs()[0]
    for disc in "az":
        y = np.where((X**2).sum(axis=1) < 1.2, disc, "m")
        assert OneSide(C=10, positive=disc).fit(X, y).score(X, y) > 0.9


@pytest.mark.filterwarnings("ignore:.*practically constant")
def test_what_a_strategy_adds_to_a_solution_keeps_its_meaning():
    class Shifted(learn.SVMClassifier):
        def scores(self, X, w, b, shift=0.0):
            return X @ w + b + shift

        def find_solution(self, data, previous, options):
            solution, result = super().find_solution(data, previous, options)
            return solution | {"shift": 1e3}, result

    X, y = data_for(learn.SVMClassifier)
    assert set(Shifted(positive="a").fit(X, np.where(y, "a", "b")).predict(X)) == {"a"}


@every()
def test_constraints_act(base):
    def constraints(self, data, **variables):
        return [second_coordinate(base, variables) >= 0]

    assert np.min(second_coordinate(base, fit(base).solutions_[0])) < -0.1
    model = fit(base, constraints=constraints)
    assert np.min(second_coordinate(base, model.solutions_[0])) > -1e-7
    assert model.result_.success


@every()
def test_constraints_that_nothing_meets_are_an_error(base):
    def constraints(self, data, **variables):
        return [second_coordinate(base, variables) >= 1, second_coordinate(base, variables) <= 0]

    with pytest.raises(ValueError, match="infeasible"):
        fit(base, constraints=constraints)


@every()
def test_the_objective_acts(base):
    def objective(self, data, **variables):
        penalty = ns.sum(ns.abs(second_coordinate(base, variables)))
        return base.objective(self, data, **variables) + 1e3 * penalty

    assert_allclose(
        second_coordinate(base, fit(base, objective=objective).solutions_[0]), 0, atol=1e-3
    )


@every()
def test_scores_act_on_the_fit_and_on_predictions(base):
    """Scores that read the columns in reverse give the plain model of the reversed data."""

    def scores(self, X, **variables):
        return base.scores(self, X[:, ::-1], **variables)

    X, y = data_for(base)
    plain, model = fit(base), fit(base, scores=scores)
    name = first_variable(base)
    first, _, last = np.abs(np.atleast_2d(model.solutions_[0][name])).max(axis=0)
    assert last > first
    assert model.score(X, y) >= plain.score(X, y) - 0.15


@every()
def test_further_variables_reach_the_other_hooks(base):
    def variables(self, n_features):
        return base.variables(self, n_features) | {"cap": ()}

    def constraints(self, data, cap, **variables):
        return [second_coordinate(base, variables) >= cap, cap >= 0.25]

    solution = fit(base, variables=variables, constraints=constraints).solutions_[0]
    assert np.min(second_coordinate(base, solution)) + 1e-6 >= solution["cap"] >= 0.25 - 1e-6


@every()
def test_variables_that_the_model_cannot_use_are_an_error(base):
    with pytest.raises(ValueError, match="does not use 'idle'"):
        fit(base, variables=lambda self, n: base.variables(self, n) | {"idle": ()})
    error = ValueError if "Spherical" in base.__name__ else TypeError
    with pytest.raises(error, match=repr(first_variable(base))):
        fit(base, variables=lambda self, n: dict(list(base.variables(self, n).items())[1:]))


@every([base for base in BASES if first_variable(base) == "w"])
def test_a_hyperplane_may_drop_its_offset(base):
    model, (X, _) = fit(base, variables=lambda self, n: {"w": (n,)}), data_for(base)
    expected = [np.max(x @ model.coef_[0]) for x in X]
    assert_allclose(model.decision_function(X), expected)
    assert model.intercept_ == 0


@every()
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_start_acts(base):
    """A fit without time ends where it starts."""
    name = first_variable(base)
    given = fit(base).solutions_[0][name]
    model = fit(base, {"time_limit": 0}, start=lambda self, data: {name: given})
    assert_allclose(model.solutions_[0][name], given, atol=1e-12)
    assert not np.allclose(fit(base, {"time_limit": 0}).solutions_[0][name], given)
    with pytest.raises(ValueError, match="'typo'"):
        fit(base, start=lambda self, data: {"typo": 0})


@every(OF_BAGS)
def test_pool_acts_on_the_fit_and_on_predictions(base):
    def pool(self, scores, groups):
        return ns.mean(scores, groups=groups)

    model, (bags, _) = fit(base, pool=pool), data_for(base)
    means = [np.mean(bag @ model.coef_[0] + model.intercept_) for bag in bags]
    assert_allclose(model.decision_function(bags), means)
    own, plain = (w / np.linalg.norm(w) for w in (model.coef_, fit(base).coef_))
    assert np.abs(own - plain).max() > 0.01


@every(OF_ROWS)
def test_pool_is_an_error_for_rows(base):
    with pytest.raises(ValueError, match=r"overrides pool\(\), but takes rows"):
        fit(base, pool=lambda self, scores, groups: scores)


@every()
def test_the_strategy_acts(base):
    def find_solution(self, data, previous, options):
        solution, result = base.find_solution(self, data, previous, options)
        name = first_variable(base)
        return solution | {name: solution[name] + 1}, replace(result, message="own")

    model, name = fit(base, find_solution=find_solution), first_variable(base)
    assert model.result_.message == "own"
    assert_allclose(model.solutions_[0][name], fit(base).solutions_[0][name] + 1)


def test_a_constrained_svm_is_that_of_scipy():
    X, y = data_for(learn.SVMClassifier)
    model = fit(learn.SVMClassifier, {"tol": 1e-8}, constraints=lambda self, data, w, b: [w >= 0])
    margins = np.c_[(2 * y - 1)[:, None] * np.c_[X, np.ones(24)], np.eye(24)]
    best = minimize(
        lambda x: x[:3] @ x[:3] / 2 + x[4:].sum(),
        np.r_[np.zeros(4), np.ones(24)],
        bounds=[(0, None)] * 3 + [(None, None)] + [(0, None)] * 24,
        constraints={"type": "ineq", "fun": lambda x: margins @ x - 1},
        method="SLSQP",
        tol=1e-12,
    )
    assert model.result_.fun == pytest.approx(best.fun, rel=1e-6)


def test_a_constrained_sphere_is_that_of_scipy():
    """SciPy's variables are the centre, z − ‖centre‖², s and the losses."""
    X, y = data_for(learn.SphericalClassifier)
    settings, sign = {"C": 0.1, "max_center_shift": 3.0}, 2 * y - 1
    model = fit(
        learn.SphericalClassifier, settings, constraints=lambda self, data, center: [center >= 0]
    )

    def slacks(x):
        excess = (X**2).sum(axis=1) - 2 * X @ x[:3] - x[3]
        return np.r_[x[5:] - x[4] - sign * excess, 9 - np.sum((x[:3] - X[y == 1].mean(0)) ** 2)]

    best = minimize(
        lambda x: 0.1 * x[5:].sum() - x[4],
        np.zeros(29),
        bounds=[(0, None)] * 3 + [(None, None)] + [(0, None)] * 25,
        constraints={"type": "ineq", "fun": slacks},
        method="SLSQP",
        tol=1e-10,
    )
    assert model.result_.fun == pytest.approx(best.fun, abs=1e-4)


def test_the_built_in_objective_takes_its_variables_by_position():
    def objective(self, data, w, b):
        return learn.SVMClassifier.objective(self, data, w, b) + 1

    plain, model = fit(learn.SVMClassifier), fit(learn.SVMClassifier, objective=objective)
    assert model.result_.fun == pytest.approx(plain.result_.fun + 1, rel=1e-3)


def test_a_constrained_auc_is_recounted_and_bounded():
    bags, y = data_for(learn.AUCClassifier)
    plain = fit(learn.AUCClassifier)
    model = fit(learn.AUCClassifier, constraints=lambda self, data, w: [w >= 0])
    scores = model.decision_function(bags)
    assert model.auc_ == pytest.approx(np.mean(scores[y == 1, None] > scores[y == 0]))
    assert model.auc_ < model.auc_bound_ == plain.auc_ and model.result_.status != "optimal"
    with pytest.raises(ValueError, match="gives b"):
        fit(learn.AUCClassifier, start=lambda self, data: {"b": 1})


@pytest.mark.parametrize(
    ("status", "violation", "error"),
    [
        ("undecided", 0.0, None),
        ("undecided", 0.1, "may be infeasible"),
        ("infeasible", 0.1, "is infeasible"),
        ("unbounded", 0.0, "is unbounded"),
    ],
)
def test_a_status_without_success_warns_or_raises(status, violation, error):
    def find_solution(self, data, previous, options):
        solution, result = learn.SVMClassifier.find_solution(self, data, previous, options)
        return solution, replace(result, status=status, violation=violation)

    outcome = pytest.raises(ValueError, match=error) if error else pytest.warns(match=status)
    with outcome:
        fit(learn.SVMClassifier, find_solution=find_solution)


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_conflicting_constraints_are_an_error_in_any_unit(unit):
    def constraints(self, data, w):
        return [unit * ns.sum_squares(w) >= unit * 4, unit * ns.norm(w) <= unit * 1.99]

    with pytest.raises(ValueError, match="infeasible"):
        fit(learn.SVMClassifier, constraints=constraints)


def test_a_fit_cut_short_says_that_it_breaks_a_constraint():
    def constraints(self, data, w):
        return [ns.sum_squares(w) >= 4]

    with pytest.warns(match="time_limit.*breaks a constraint by 4"):
        fit(learn.SVMClassifier, {"time_limit": 0}, constraints=constraints)


def test_a_side_that_ran_out_of_time_at_an_infeasible_point_is_not_kept():
    def _enclose(self, data, previous, stages):
        solution, result = learn.PolyhedralClassifier._enclose(self, data, previous, stages)
        if data._sign > 0:
            result = replace(result, status="time_limit", fun=0.0, violation=1.0)
        return solution, result

    with pytest.warns(match="time_limit.*the other class inside") as caught:
        model = fit(learn.PolyhedralClassifier, {"inside": "auto"}, _enclose=_enclose)
    assert model.inside_ == 0 and model.result_.success
    assert [warning.filename for warning in caught] == [__file__]


@every()
def test_a_typo_in_a_hook_raises(base):
    def scores(self, X, **variables):
        return base.scores(self, X, **variables) * self.typo

    with pytest.raises(AttributeError, match="typo"):
        fit(base, scores=scores)
    if base.takes == "bags":
        with pytest.raises(AttributeError, match="typo"):
            fit(base, pool=lambda self, scores, groups: self.typo)


def test_scores_that_build_no_expression_are_an_error():
    with pytest.raises(TypeError, match="no atom for numpy's arcsinh"):
        fit(learn.SVMClassifier, scores=lambda self, X, w, b: np.arcsinh(X @ w + b))


def test_scores_that_only_predictions_use_are_checked_by_the_fit(own):
    class Mistyped(own.RampSVM):
        def scores(self, X, w, b):
            return X @ w + self.typo

        def objective(self, data, w, b):
            return ns.sum_squares(data.X @ w + b - data.y)

    with pytest.raises(AttributeError, match="typo"):
        Mistyped().fit(*rows_and_signs())


def rows_and_signs():
    X = np.random.default_rng(0).normal(size=(60, 2))
    return X, X[:, 0] > 0


@pytest.mark.filterwarnings("error")
def test_scores_may_require_the_sign():
    class Required(learn.PolyhedralClassifier):
        def scores(self, X, W, b, sign):
            return super().scores(5 * X, W, b, sign)

    class Optional(Required):
        def scores(self, X, W, b, sign=1.0):
            return super().scores(X, W, b, sign)

    X = rows_and_signs()[0]
    y = (X**2).sum(axis=1) < 1.2
    assert Required().fit(X, y).result_.fun == pytest.approx(Optional().fit(X, y).result_.fun)


def test_hooks_keep_the_attributes_that_they_set():
    class Centred(learn.SVMClassifier):
        def find_solution(self, data, previous, options):
            self.mean_ = data.X.mean(axis=0)
            return super().find_solution(data, previous, options)

        def scores(self, X, w, b):
            return (X - self.mean_) @ w + b

    X, y = rows_and_signs()
    assert Centred().fit(X, y).score(X, y) > 0.9


def test_a_model_with_constraints_does_not_hold_its_training_data():
    class Monotone(learn.SVMClassifier):
        def constraints(self, data, w):
            return [w >= 0]

    X = np.random.default_rng(0).normal(size=(3000, 20))
    model, rows = Monotone().fit(X, X[:, 0] > 0), weakref.ref(X)
    del X
    gc.collect()
    assert model.result_.success and rows() is None
