"""The studies and checkpoints of format 1, which release 4646197 wrote, open whole.

The files in ``stored`` never change. The samples of later formats are in ``tests/study/stored``.
"""

import json
import shutil
from pathlib import Path

import pytest

from nsopt.problems import academic
from nsopt.study import Study, compare

STORED = Path(__file__).with_name("stored")
CHECKPOINTS = [
    *sorted(STORED.glob("*.jsonl")),
    STORED.parents[1] / "study/stored/checkpoint-2.jsonl",
]


@pytest.mark.parametrize("stored", CHECKPOINTS, ids=lambda path: path.name)
def test_a_checkpoint_opens_whole_and_its_runs_never_pass_for_todays(stored, tmp_path):
    path = Path(shutil.copy(stored, tmp_path))
    with pytest.raises(ValueError, match=r"an earlier nsopt.*Study\.from_checkpoint"):
        compare(academic.instance(6), checkpoint=path)
    assert path.read_bytes() == stored.read_bytes()
    study, records = Study.from_checkpoint(path), path.read_text().splitlines()[1:]
    assert len(study.runs) == len(records)
    for record in map(json.loads, records):
        run = study[record["problem"], record["method"], record["start"]]
        assert run.error == record["error"]
        if run.result is not None:
            assert run.result.x.tolist() == record["result"]["x"]
            assert run.result.history.fun.tolist() == record["result"]["history"]["fun"]


def test_a_study_loads_with_its_table_and_is_written_again_to_the_byte(tmp_path):
    study = Study.from_json(STORED / "study.json")
    assert study.table == json.loads((STORED / "study.json").read_text())["table"]
    study.to_json(tmp_path / "study.json")
    study.to_csv(tmp_path / "study.csv")
    for name in ("study.json", "study.csv"):
        assert (tmp_path / name).read_text() == (STORED / name).read_text()
