"""Accuracy and fit time of the polyhedral and spherical classifiers, beside scikit-learn's SVC.

Every model has its default settings. The figures are means over stratified folds, with features
standardised on the training rows. Fit times are ratios to that of the linear SVC.
"""

import common  # isort: skip

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from nsopt.learn import PolyhedralClassifier, SphericalClassifier

SETS = ["cancer683", "diagnostic", "heart297", "pima", "ionosphere", "sonar"]
MODELS = {
    "svc-linear": SVC(kernel="linear"),
    "svc-rbf": SVC(),
    "polyhedral": PolyhedralClassifier(),
    "spherical": SphericalClassifier(),
    "spherical-no-margin": SphericalClassifier(margin=False),
    "spherical-barycenter": SphericalClassifier(center="barycenter"),
    "spherical-rbf": SphericalClassifier(kernel="rbf"),
}


def measure(model, data, folds):
    """The accuracy in %, and the median seconds of a fit, which leaves compiling out."""
    splits = StratifiedKFold(folds, shuffle=True, random_state=0)
    pipeline = make_pipeline(StandardScaler(), model)
    scores = cross_validate(pipeline, data["X"], data["y"], cv=splits, error_score="raise")
    return 100 * scores["test_score"].mean(), np.median(scores["fit_time"])


def table(title, sets, rows):
    print(f"{title:<22}" + "".join(f"{name:>12}" for name in sets))
    for name, values in rows.items():
        print(f"{name:<22}" + "".join(f"{value:12.1f}" for value in values))


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--folds", type=int, default=10)
    arguments = parser.parse_args()
    sets = [common.load(arguments.data, f"supervised/{name}") for name in arguments.sets]
    found = {
        name: np.array([measure(MODELS[name], data, arguments.folds) for data in sets]).T
        for name in dict.fromkeys(["svc-linear", *arguments.models])
    }
    table("accuracy, %", arguments.sets, {name: row[0] for name, row in found.items()})
    ratios = {name: row[1] / found["svc-linear"][1] for name, row in found.items()}
    table("fit time / svc-linear", arguments.sets, ratios)
