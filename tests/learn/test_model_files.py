import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import nsopt as ns
from nsopt import learn
from nsopt.learn import InstanceTransformer, MILClassifier, SVMClassifier, load, save

CLASSIFIERS = [
    cls
    for cls in (getattr(learn, name) for name in learn.__all__ if name.endswith("Classifier"))
    if learn.DCClassifier in cls.__mro__[1:]
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.nsopt"


@pytest.fixture
def saved(path, make_rows):
    X, y = make_rows(n=12)
    model = make_pipeline(preprocessing.StandardScaler(), SVMClassifier(kernel="rbf")).fit(X, y)
    save(model, path)
    return model, X


def repack(path, changes, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, changes.get(name, bytes)(content))


def test_a_new_process_gives_exactly_the_same_scores(tmp_path, make_rows, make_bags):
    X, y = make_rows(classes=3)
    bags, labels = make_bags()
    bags[0][0, 0] = np.nan
    table, names = pd.DataFrame(X, columns=list("abcd")), pd.Series(["α", "b", "c"])[y]
    steps = SimpleImputer(add_indicator=True), preprocessing.StandardScaler()
    fits = [
        (SVMClassifier(class_weight={"b": 2}), table, names),
        (SVMClassifier(kernel="poly", n_components=15), sp.csr_array(X), y > 0),
        (make_pipeline(*map(InstanceTransformer, steps), MILClassifier(pooling=2)), bags, labels),
        (
            make_pipeline(InstanceTransformer(make_pipeline(*steps)), MILClassifier(kernel="rbf")),
            bags,
            labels,
        ),
    ]
    for cls in CLASSIFIERS:
        data, target = make_bags(n=12) if cls.takes == "bags" else make_rows(n=30, classes=3)
        if cls.takes == "unlabeled":
            target[21:] = -1
        fits += [(cls(), data, target), (cls(kernel="rbf", n_components=8), data, target)]
    for i, (model, data, target) in enumerate(fits):
        save(model.fit(data, target), tmp_path / f"{i}.nsopt")
    cases = [(data, model.decision_function(data), model.predict(data)) for model, data, _ in fits]
    (tmp_path / "cases").write_bytes(pickle.dumps(cases))
    script = """
import pickle, sys
from nsopt.learn import load
with open(f"{sys.argv[1]}/cases", "rb") as file:
    for i, (data, scores, labels) in enumerate(pickle.load(file)):
        model = load(f"{sys.argv[1]}/{i}.nsopt")
        assert (model.decision_function(data) == scores).all(), i
        assert (model.predict(data) == labels).all(), i
"""
    root = Path(ns.__file__).parents[1]
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", script, tmp_path], cwd=root, check=True
    )


@pytest.mark.parametrize("scaler", ["Standard", "MinMax", "MaxAbs", "Robust"])
def test_every_scaler(path, make_rows, scaler):
    X, y = make_rows()
    X[::7, 1] = np.nan
    table = pd.DataFrame(X, columns=list("abcd"))
    steps = SimpleImputer(), getattr(preprocessing, f"{scaler}Scaler")(), "passthrough"
    model = make_pipeline(*steps, preprocessing.Normalizer(), SVMClassifier())
    save(model.set_output(transform="pandas").fit(table.astype(np.float32), y), path)
    assert_array_equal(load(path).decision_function(table), model.decision_function(table))
    with pytest.raises(ValueError, match="feature names"):
        load(path).predict(table[list("bacd")])


def test_parameters_result_and_metadata_come_back(path, make_rows):
    model = SVMClassifier(C=np.float64(2), time_limit=np.inf, solver=ns.DCA(boosted=True))
    metadata = {"columns": ("a", 1), "array": {"float": None}}
    save(model.fit(*make_rows()), path, metadata)
    save(load(path), path)
    loaded = load(path)
    assert repr(loaded) == repr(model.set_params(C=2.0))
    assert loaded.metadata_ == metadata
    assert (loaded.result_.status, loaded.result_.fun) == (model.result_.status, model.result_.fun)
    assert_array_equal(loaded.result_.history.fun, model.result_.history.fun)


def test_the_caller_supplies_their_own_code(path, own, make_rows):
    X, y = make_rows()
    model = own.RampSVM(kernel=laplacian_kernel, random_state=np.random.default_rng(0)).fit(X, y)
    save(model, path)
    with pytest.raises(ValueError, match=r"'RampSVM'.*model_class"):
        load(path, kernel=laplacian_kernel)
    with pytest.raises(ValueError, match="'RampSVM'"):
        load(path, own.MIL, laplacian_kernel)
    with pytest.raises(ValueError, match="'laplacian_kernel'"):
        load(path, own.RampSVM)
    loaded = load(path, own.RampSVM, laplacian_kernel)
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))


def test_a_refused_or_interrupted_save_leaves_the_old_file(path, saved, make_rows, monkeypatch):
    before, data = path.read_bytes(), make_rows()
    with pytest.raises(NotFittedError):
        save(SVMClassifier(), path)
    with pytest.raises(TypeError, match="step PCA"):
        save(make_pipeline(PCA(), SVMClassifier()).fit(*data), path)
    with pytest.raises(TypeError, match="best_estimator_"):
        save(GridSearchCV(SVMClassifier(), {}).fit(*data), path)
    with pytest.raises(TypeError, match="metadata"):
        save(saved[0], path, {"function": print})

    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(saved[0], path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def object_array(_):
    stream = io.BytesIO()
    np.save(stream, np.array([{}], dtype=object))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("model.json", lambda b: b.replace(b'"version": 3', b'"version": 4'), "newer release"),
        ("model.json", lambda b: b.replace(b'"SVMClassifier"', b'"Path"'), "unknown class 'Path'"),
        ("model.json", lambda b: b.replace(b'"n_iter_"', b'"predict"'), "no fitted attribute"),
        ("model.json", lambda b: b[:100], "model.json.*line"),
        ("arrays/0.npy", object_array, "arrays/0.npy.*not allowed"),
        ("arrays/0.npy", lambda b: b.replace(b"(4,), }       ", b"(40000000,), }"), "arrays/0.npy"),
        ("arrays/0.npy", lambda b: b.replace(b"(4,)", b"(1,)")[:-24], "mean_"),
        ("arrays/0.npy", lambda b: bytes(65 * 2**20), "limit"),
    ],
)
def test_altered_files_are_refused(path, saved, member, change, message):
    repack(path, {member: change}, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match=f"model.nsopt: .*{message}"):
        load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty"), (pickle.dumps([1]), "not an nsopt model"), (b"PK\x03\x04", "truncated")],
)
def test_other_files_are_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load(path)


def load_or_clean_error(path):
    try:
        return load(path)
    except ValueError as error:
        assert str(error).startswith(f"{path}: ")
        assert "\n" not in str(error)
        return None


def test_damaged_bytes_give_a_clean_error_or_the_same_model(path, saved):
    (model, X), original, rng = saved, path.read_bytes(), np.random.default_rng(0)
    for trial in range(300):
        content, at = bytearray(original), rng.integers(len(original))
        if trial % 2:
            at = len(original) - rng.integers(1, 800)  # the index, which has no checksum
        content[at] ^= 1 << rng.integers(8)
        path.write_bytes(content[:at] if trial % 10 == 0 else content)
        if (loaded := load_or_clean_error(path)) is not None:
            assert_array_equal(loaded.decision_function(X), model.decision_function(X))


def test_damaged_documents_give_only_clean_errors(path, saved):
    original, rng = path.read_bytes(), np.random.default_rng(0)
    values = [None, -1, 10**12, "x", [], {}, {"array": "arrays/1.npy"}, [[0]]]

    def slots(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from slots(node[key])

    def damage(text):
        document = json.loads(text)
        places = list(slots(document))
        node, key = places[rng.integers(len(places))]
        node[key] = values[rng.integers(len(values))]
        return json.dumps(document)

    refused = 0
    for _ in range(200):
        path.write_bytes(original)
        repack(path, {"model.json": damage})
        loaded = load_or_clean_error(path)
        refused += loaded is None
        assert loaded is None or loaded.predict(saved[1]).shape == (12,)
    assert refused > 60
