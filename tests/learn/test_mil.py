import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import nsopt as ns
from nsopt.data import musk1
from nsopt.learn import MILClassifier, SVMClassifier
from nsopt.problems import mil

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
POOLINGS = ["max", "mean", 1, 3]


def pooled(scores, pooling):
    k = {"max": 1, "mean": len(scores)}.get(pooling, pooling)
    return np.sort(scores)[-k:].mean()


def objective(bags, y, w, b, cost, pooling="max"):
    total = w @ w / 2
    for bag, label, c in zip(bags, y, np.broadcast_to(cost, len(y)), strict=True):
        scores = bag @ w + b
        if label > 0:
            total += c * max(1 - pooled(scores, pooling), 0)
        else:
            total += c * np.maximum(1 + (scores.mean() if pooling == "mean" else scores), 0).sum()
    return total


@pytest.mark.parametrize("pooling", POOLINGS)
def test_the_objective_is_the_formula(make_bags, pooling):
    rng = np.random.default_rng(0)
    bags, y = make_bags()
    groups = np.repeat(10 * np.arange(len(y)), [len(bag) for bag in bags])
    order, weight = rng.permutation(len(groups)), rng.uniform(0.5, 2, len(y))
    X = np.vstack(bags)[order]
    f = mil.problem(X, 2 * y - 1, groups[order], C=3, pooling=pooling, weight=weight).function
    for x in rng.normal(size=(10, 5)):
        assert f(x) == pytest.approx(objective(bags, y, x[:4], x[4], 3 * weight, pooling))


@pytest.mark.parametrize("pooling", POOLINGS)
def test_scores_follow_the_pooling(make_bags, pooling):
    bags, y = make_bags()
    model = MILClassifier(pooling=pooling).fit(bags, y)
    w, b = model.coef_[0], model.intercept_[0]
    assert model.result_.fun == pytest.approx(objective(bags, y, w, b, 1, pooling))
    assert_allclose(model.decision_function(bags), [pooled(bag @ w + b, pooling) for bag in bags])
    for bag, scores in zip(bags, model.instance_scores(bags), strict=True):
        assert_allclose(scores, bag @ w + b)


@pytest.mark.parametrize("classes", [2, 3])
def test_witnesses_are_the_planted_instances(make_bags, classes):
    model = MILClassifier().fit(*make_bags(classes=classes, spread=0.4))
    bags, y = make_bags(classes=classes, spread=0.4, seed=1)
    planted = (y > 0) | (classes > 2)
    assert_array_equal(model.predict(bags), y)
    assert_array_equal(model.witnesses(bags)[planted], np.array([*map(len, bags)])[planted] - 1)
    assert not hasattr(SVMClassifier(), "witnesses")


def test_mean_pooling_with_a_kernel_is_the_normalised_set_kernel(make_bags):
    bags, y = make_bags()
    gram = np.array([[rbf_kernel(a, b, 0.2).mean() for b in bags] for a in bags])
    expected = SVC(kernel="precomputed", C=10, tol=1e-9).fit(gram, y).decision_function(gram)
    model = MILClassifier(C=10, pooling="mean", kernel="rbf", gamma=0.2, tol=1e-9).fit(bags, y)
    assert_allclose(model.decision_function(bags), expected, atol=1e-4)


def test_balanced_weighs_the_two_sums_equally(make_bags):
    bags, y = make_bags(spread=2)
    terms = np.array([sum(len(bag) for bag in bags[::2]), y.sum()])
    model = MILClassifier(class_weight="balanced").fit(bags, y)
    cost = (terms.mean() / terms)[y]
    assert model.result_.fun == pytest.approx(
        objective(bags, y, *model.coef_, *model.intercept_, cost)
    )


def test_sample_weights_repeat_or_drop_bags(make_bags):
    bags, y = make_bags(spread=2)
    counts = np.random.default_rng(0).integers(0, 3, len(y))
    index = np.repeat(np.arange(len(y)), counts)
    weighted = MILClassifier(class_weight="balanced").fit(bags, y, counts)
    repeated = MILClassifier(class_weight="balanced").fit([bags[i] for i in index], y[index])
    assert_allclose(weighted.decision_function(bags), repeated.decision_function(bags), atol=1e-2)


def test_a_users_model_reaches_the_same_minimum(own, make_bags):
    bags, y = make_bags(spread=2)
    expected = MILClassifier().fit(bags, y).decision_function(bags)
    assert_allclose(own.MIL().fit(bags, y).decision_function(bags), expected, atol=1e-2)


@pytest.mark.parametrize("solver", ["bundle", ns.DCA(subsolver="cvxopt"), ns.DCA(boosted=True)])
def test_other_solvers_separate_easy_bags(make_bags, solver):
    bags, y = make_bags(spread=0.4)
    assert MILClassifier(solver=solver).fit(bags, y).score(bags, y) == 1


def read_only(bag):
    bag = bag.copy()
    bag.flags.writeable = False
    return bag


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        sp.csc_matrix,
        pd.DataFrame,
        lambda bag: bag.astype(np.float32),
        lambda bag: bag.astype(int),
        lambda bag: bag.astype(object),
        lambda bag: sp.csr_array(bag) if len(bag) % 2 else bag,
    ],
)
def test_any_kind_of_bag_gives_the_same_model(make_bags, convert):
    bags, y = make_bags()
    bags = [np.round(4 * bag) for bag in bags]
    expected = MILClassifier().fit(bags, y).decision_function(bags)
    converted = [convert(bag) for bag in bags]
    scores = MILClassifier().fit(converted, y).decision_function(tuple(converted))
    assert_allclose(scores, expected, atol=1e-2)


def test_any_container_of_bags(make_bags):
    bags, y = make_bags()
    model = MILClassifier().fit(pd.Series(bags, index=range(5, 35)), y)
    assert_array_equal(model.predict(np.array(bags, dtype=object)), model.predict(bags))
    assert_array_equal(model.predict(iter(bags)), model.predict(bags))
    cube = np.array([bag[-1:] for bag in bags])
    assert_array_equal(model.predict(cube), model.predict(list(cube)))


@pytest.mark.parametrize("C", [1e-6, 1, 1e6])
def test_degenerate_features(make_bags, C):
    bags, y = make_bags(n=8, spread=0.4)
    bags = [np.tile(np.c_[bag, np.ones(len(bag))], (2, 20)) for bag in bags]
    copies = [bag.copy() for bag in bags]
    model = MILClassifier(C=C).fit(bags, y)
    assert model.result_.fun <= objective(bags, y, np.zeros(100), -1, C)
    assert C < 1 or model.score(bags, y) == 1
    assert_array_equal(np.vstack(bags), np.vstack(copies))


@pytest.mark.parametrize(
    ("bag", "message"),
    [
        (np.empty((0, 4)), "bag 3 is empty"),
        ([], "bag 3 is empty"),
        (np.ones((2, 5)), "bag 3 has 5 features"),
        (np.ones(4), "bag 3 has shape"),
        ([[1, 2, 3, 4], [1]], "bag 3 have different widths"),
        ([[0, 0, 0, 0], [0, 0, np.nan, 0]], "bag 3 contains NaN at row 1, column 2"),
        (sp.csr_array([[0, 0, 0, 0], [0, -np.inf, 0, 0]]), "infinity at row 1, column 1"),
        ([[0, 0, 0, 1e200]], "too large"),
        ([["a", "b", "c", "d"]], "bag 3 holds a value that is not a number"),
        (np.ones((1, 4)) * 1j, "complex"),
    ],
)
def test_bad_bags_are_named(make_bags, bag, message):
    bags, y = make_bags()
    model = MILClassifier().fit(bags, y)
    bags[3] = bag
    with pytest.raises(ValueError, match=message):
        model.fit(bags, y)
    with pytest.raises(ValueError, match=message):
        model.predict(bags)


def test_other_mistakes_are_named(make_bags):
    bags, y = make_bags()
    model = MILClassifier().fit(bags, y)
    tables = [pd.DataFrame(bag, columns=list("abcd")) for bag in bags]
    tables[2] = tables[2][list("abdc")]
    for mistake, message in [
        (lambda: model.predict(bags[0]), "list of bags"),
        (lambda: model.predict([bags[0][:, :3]]), "3 features"),
        (lambda: model.fit([], []), "empty"),
        (lambda: model.fit(bags, y[1:]), "30 bags, y has 29"),
        (lambda: model.fit(tables, y), "columns of bag 2"),
        (lambda: MILClassifier(pooling="sum").fit(bags, y), "pooling 'sum'"),
        (lambda: MILClassifier(pooling=0).fit(bags, y), "pooling 0"),
        (lambda: SVMClassifier().fit(bags, y), "holds bags"),
    ]:
        with pytest.raises(ValueError, match=message):
            mistake()


@pytest.fixture(scope="module")
def extra_memory():
    """The peak of a fit over the size of the data, for slices of one array and separate bags."""
    X, y = np.random.default_rng(0).normal(size=(2000, 10, 50)), np.arange(2000) % 2
    X[:, 0, 0] += 6 * y
    MILClassifier().fit(X, y)  # A smaller fit would leave some kernels to be compiled below.
    peaks = {}
    for kind, bags in {"slices": list(X), "separate": [bag.copy() for bag in X]}.items():
        tracemalloc.start()
        MILClassifier().fit(bags, y)
        peaks[kind] = tracemalloc.get_traced_memory()[1] / X.nbytes
        tracemalloc.stop()
    return peaks


def test_a_fit_takes_at_most_twice_the_size_of_the_data(extra_memory):
    assert extra_memory["separate"] <= 2


def test_slices_of_one_array_are_not_copied(extra_memory):
    assert extra_memory["slices"] <= extra_memory["separate"] - 0.9


def test_slices_of_one_array_are_read_in_the_order_given(make_bags):
    model = MILClassifier().fit(*make_bags())
    X = np.random.default_rng(0).normal(size=(5, 70_000, 4))
    for bags in (X, X[2:], X[::-1], X[::2], X[:, ::2], X[:, :, ::-1], [X[0], X[1].copy()]):
        expected = [(bag @ model.coef_[0] + model.intercept_).max() for bag in bags]
        assert_allclose(model.decision_function(bags), expected)


@pytest.mark.parametrize(("name", "target"), [("musk1", 6.5), ("elephant", 27.2)])
def test_it_finds_good_minima(mil_set, name, target):
    bags, y = mil_set(name)
    model = MILClassifier().fit(bags, y)
    assert objective(bags, y, *model.coef_, *model.intercept_, 1) <= target


@pytest.mark.parametrize("C", [1e-6, 1, 1e6])
@pytest.mark.parametrize("standardise", [False, True])
def test_a_shift_changes_no_prediction(mil_set, C, standardise):
    bags, y = mil_set("musk1", standardise)
    shifted = [bag + 1000 for bag in bags]
    expected = MILClassifier(C=C).fit(bags[::2], y[::2]).predict(bags)
    assert_array_equal(MILClassifier(C=C).fit(shifted[::2], y[::2]).predict(shifted), expected)


@pytest.mark.parametrize("columns", [20, 40])
def test_a_fit_keeps_the_lower_of_two_starts(columns):
    """On these columns of Musk1, each start ends several per cent below the other once."""
    data = musk1()
    X = (data.X - data.X.mean(axis=0)) / data.X.std(axis=0)
    bags = [X[data.groups == i, :columns] for i in range(len(data.y))]
    problem = MILClassifier().problem(bags, data.y)
    ends = [ns.minimize(problem, x0, tol=1e-4).fun for x0 in (None, 0 * problem.start)]
    assert max(ends) > 1.03 * min(ends)
    assert MILClassifier().fit(bags, data.y).result_.fun == pytest.approx(min(ends))
