import csv
import io
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from nsopt.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def nsopt(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder. It must succeed, unless `error` is given."""
    monkeypatch.chdir(tmp_path)

    def run(line, error=None):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        outcome = Outcome(status, *capsys.readouterr())
        if error is None:
            assert status == 0, outcome.err
        else:
            last = outcome.err.splitlines()[-1]
            assert status != 0 and not outcome.out and "Traceback" not in outcome.err
            assert last.startswith("nsopt: error: ") and error in last, last
        return outcome

    return run


@pytest.fixture
def rows(tmp_path):
    """rows.csv: two overlapping clouds, with ids and text labels."""
    rng = np.random.default_rng(0)
    sick = np.arange(60) % 2
    frame = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(60)],
            "age": 50 + 10 * (rng.normal(size=60) + 2 * sick),
            "dose": rng.normal(size=60) - 2 * sick,
            "label": np.array(["fine", "sick"])[sick],
        }
    )
    frame.to_csv(tmp_path / "rows.csv", index=False)
    return frame


@pytest.fixture
def bags(tmp_path):
    """bags.csv: 20 scattered bags, of which the positive ones have one outlying row."""
    rng = np.random.default_rng(0)
    bag = np.arange(60) // 3
    X = rng.normal(size=(60, 2)) + 5 * ((bag % 2 == 1) & (np.arange(60) % 3 == 0))[:, None]
    frame = pd.DataFrame(
        {"slide": [f"s{b}" for b in bag], "u": X[:, 0], "v": X[:, 1], "y": bag % 2}
    )
    frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    frame.to_csv(tmp_path / "bags.csv", index=False)
    return frame


@pytest.fixture
def own_model(tmp_path):
    (tmp_path / "my_file.py").write_text("""\
from __future__ import annotations
from dataclasses import dataclass
import nsopt as ns
from nsopt.learn import DCClassifier

@dataclass
class RampSVM(DCClassifier):
    C: float = 1.0
    def variables(self, n_features): return {"w": (n_features,), "b": ()}
    def scores(self, X, w, b): return X @ w + b
    def objective(self, data, w, b):
        loss = ns.minimum(2, ns.pos(1 - data.y * self.scores(data.X, w, b)))
        return ns.sum_squares(w) / 2 + self.C * ns.sum(data.weight * loss)
""")
    return "my_file.py:RampSVM"
