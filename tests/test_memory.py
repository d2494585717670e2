"""The memory that a process may use, on a machine and in a container."""

import psutil
import pytest

from nsopt import _memory

V1, V2, NONE = "memory.limit_in_bytes", "memory.max", 2**63 - 4096


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, None),  # Windows and macOS
        ("0::/", {V2: "max"}, None),
        ("0::/", {V2: 5000}, 5000),
        ("0::/job/step", {f"job/step/{V2}": "max", f"job/{V2}": 7000, f"other/{V2}": 1}, 7000),
        ("5:cpu:/a\n4:memory:/docker/a:b\n0::/", {f"memory/{V1}": 6000}, 6000),
        ("4:hugetlb,memory:/job", {f"memory/{V1}": NONE, f"memory/job/{V1}": 8000}, 8000),
        ("4:memory:/", {f"memory/{V1}": NONE}, None),
    ],
)
def test_the_least_limit_counts(groups, files, expected, tmp_path, monkeypatch):
    for name, content in (files | ({"own": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(_memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(_memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(_memory, "_memory", _memory._memory.__wrapped__)
    expected = expected or psutil.virtual_memory().total
    _memory.check_room("it", expected // 8, 8)
    with pytest.raises(_memory.TooLarge, match=r"it is too large.*this process may use"):
        _memory.check_room("it", expected // 8 + 1, 8)
