"""Files that earlier releases wrote. Never write them again: a new format gets a new folder.

Beside each folder's models, expected.json has synthetic samples with their scores and labels.
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import laplacian_kernel

from nsopt.learn import load

FILES = sorted(Path(__file__).parent.glob("model_files/*/*.nsopt"))


def test_each_version_is_all_there():
    assert Counter(path.parent.name for path in FILES) == {"v1": 14, "v2": 6, "v3": 4}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_an_old_file_gives_its_old_scores(path, own):
    expected = json.loads((path.parent / "expected.json").read_text(encoding="utf-8"))
    case = expected["models"][path.stem]
    samples = {
        "rows": np.array(expected["rows"]),
        "table": pd.DataFrame(expected["rows"], columns=expected["columns"]),
        "bags": [np.array(bag) for bag in expected["bags"]],
        "bags with gaps": [np.where(np.less(bag, -1), np.nan, bag) for bag in expected["bags"]],
    }[case["input"]]
    model = load(path, model_class=own.RampSVM, kernel=laplacian_kernel)
    assert_allclose(model.decision_function(samples), case["scores"], rtol=1e-9, atol=1e-9)
    assert model.predict(samples).tolist() == case["labels"]
