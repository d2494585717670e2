import numpy as np
import pytest
import scipy.optimize

from nsopt.data import musk1
from nsopt.problems import auc


@pytest.mark.parametrize("seed", range(8))
def test_highs_finds_the_optimum_and_its_weights(reference, seed):
    X, y, groups = reference.case(seed, features=2, largest=2)
    X = np.column_stack([X * [1e-9, 1e3], np.ones(len(X))])
    model = auc.milp(X, y, groups)
    answer = scipy.optimize.milp(**model.arguments)
    best = reference.best_count(X[:, :2] / [1e-9, 1e3], y, groups)
    assert -answer.fun == pytest.approx(best)
    assert reference.count(X, y, groups, model.coef(answer.x)) == best


def test_mps_file_holds_the_same_model(reference, tmp_path):
    highspy = pytest.importorskip("highspy")
    X, y, groups = reference.case(4, features=2)
    model = auc.milp(X, y, groups)
    model.write_mps(tmp_path / "auc.mps")
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(tmp_path / "auc.mps")) == highspy.HighsStatus.kOk
    read = highs.getLp()
    assert np.array_equal(read.a_matrix_.value_, model.constraints.A.data)
    assert np.array_equal(read.row_lower_, model.constraints.lb)
    assert np.array_equal(read.col_lower_, model.bounds.lb)
    assert np.array_equal(list(map(int, read.integrality_)), model.integrality)
    highs.run()
    assert -highs.getObjectiveValue() == pytest.approx(reference.best_count(X, y, groups))


def test_musk1_has_the_binaries_of_the_thesis_model():
    data = musk1()
    assert auc.milp(data.X, np.where(data.y > 0, 1, -1), data.groups).integrality.sum() == 74_520


def test_a_large_model_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"40,000,300,001 variables.*1,000,000"):
        auc.milp(np.arange(200_000.0)[:, None], np.repeat([1, -1], 100_000))
