"""The bundled Musk1."""

from importlib import resources

import numpy as np

from nsopt.data._dataset import Dataset, Layout


def musk1() -> Dataset:
    """Musk, version 1: 92 molecules (bags) in 476 conformations (rows), with 166 features.

    The label is 1 for the 47 molecules that experts judged to be musks, and 0 for the other 45.
    The features are not scaled.

    References
    ----------
    T. G. Dietterich, R. H. Lathrop and T. Lozano-Pérez, "Solving the multiple instance problem
    with axis-parallel rectangles", Artificial Intelligence 89, 1997. The data are "Musk
    (Version 1)" of the UCI Machine Learning Repository.

    Examples
    --------
    >>> musk1()
    Dataset(476 rows in 92 bags, 166 features)
    """
    with (resources.files("nsopt.data") / "musk1.npz").open("rb") as file, np.load(file) as stored:
        X, y, groups = stored["X"], stored["y"], stored["bag"]
    return Dataset(
        X=np.ascontiguousarray(X, dtype=np.float64),
        y=y.astype(np.int64),
        groups=groups.astype(np.int64),
        ids=np.arange(1, len(y) + 1),
        row_ids=np.arange(1, len(X) + 1),
        layout=Layout(n_features=X.shape[1]),
        labeled=np.ones(len(y), dtype=bool),
        format="bundled",
    )
