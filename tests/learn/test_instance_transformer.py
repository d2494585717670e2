import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from nsopt.learn import InstanceTransformer, MILClassifier


def test_it_transforms_all_instances_together(make_bags):
    bags, _ = make_bags()
    scaler = StandardScaler(copy=False)
    before = np.vstack(bags)
    step = InstanceTransformer(scaler)
    for scaled in (step.fit_transform(bags), step.fit(bags).transform(bags)):
        assert [len(bag) for bag in scaled] == [len(bag) for bag in bags]
        assert_allclose(np.vstack(scaled), (before - before.mean(axis=0)) / before.std(axis=0))
    assert_array_equal(np.vstack(bags), before)
    assert not hasattr(scaler, "mean_")
    with pytest.raises(NotFittedError):
        InstanceTransformer(scaler).transform(bags)


def test_instances_get_the_label_of_their_bag(make_bags):
    step = InstanceTransformer(SelectKBest(k=1)).fit(*make_bags(spread=0.4))
    assert step.get_feature_names_out().tolist() == ["x1"]


def test_sparse_bags_stay_sparse(make_bags):
    bags = [sp.csr_matrix(bag) for bag in make_bags()[0]]
    scaled = InstanceTransformer(MaxAbsScaler()).fit_transform(bags)
    assert_allclose(abs(sp.vstack(scaled)).max(axis=0).toarray(), 1)


def test_tables_with_text_and_missing_cells(make_bags):
    bags, y = make_bags(spread=0.4)
    tables = [pd.DataFrame(bag, columns=list("abcd")).assign(kind="x") for bag in bags]
    tables[0].loc[0, "a"] = np.nan
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=SimpleImputer())
    model = make_pipeline(InstanceTransformer(columns), MILClassifier()).fit(tables, y)
    assert model.score(tables, y) == 1
    assert model.feature_names_in_.tolist() == [*"abcd", "kind"]


def test_pandas_output(make_bags):
    bags, y = make_bags()
    model = make_pipeline(InstanceTransformer(StandardScaler()), MILClassifier())
    model.set_output(transform="pandas").fit(bags, y)
    assert model[-1].feature_names_in_.tolist() == ["x0", "x1", "x2", "x3"]


def test_model_selection_and_calibration_on_ragged_bags(make_bags):
    bags, y = make_bags(spread=0.4)
    model = make_pipeline(InstanceTransformer(StandardScaler()), MILClassifier())
    assert cross_val_score(model, bags, y, cv=3, scoring="roc_auc").min() == 1
    grid = {"milclassifier__C": [1e-4, 1], "instancetransformer__transformer__with_std": [False]}
    assert GridSearchCV(model, grid, cv=3).fit(bags, y).best_params_["milclassifier__C"] == 1
    probability = CalibratedClassifierCV(model, cv=3).fit(bags, y).predict_proba(bags)
    assert_array_equal(probability.argmax(axis=1), y)
