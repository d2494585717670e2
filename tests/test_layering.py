"""Imports run one way, and optional or slow dependencies stay where they belong."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ORDER = ["dc", "solvers", "problems", "learn", "study", "cli"]
ALLOWED = {layer: {*ORDER[: k + 1]} for k, layer in enumerate(ORDER)} | {"data": {"data"}}
ALLOWED["study"].add("data")
ALLOWED["cli"].add("data")


def imported_layers(path):
    """The layers that a file imports, inside functions too. `import nsopt` reaches the solvers."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, *rest in (name.split(".") for name in names):
            assert package not in ALLOWED, f"{path} imports {package} under its bare name"
            if package == "nsopt" and not (rest and rest[0].startswith("_")):
                yield rest[0] if rest and rest[0] in ALLOWED else "solvers"


@pytest.mark.parametrize("layer", ALLOWED)
def test_a_layer_imports_only_those_below_it(layer):
    folder = ROOT / layer if (ROOT / layer).is_dir() else ROOT / "nsopt" / layer
    files = list(folder.rglob("*.py"))
    assert files
    for path in files:
        assert set(imported_layers(path)) <= ALLOWED[layer], path


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import nsopt", "numpy numba"),
        ("import nsopt.data", "numba"),
        ("from nsopt.problems import academic, auc, mil, polyhedral, transductive", "sklearn tqdm"),
        ("import nsopt.learn, nsopt.study", "matplotlib dask"),
    ],
)
def test_imports_stay_light(code, absent):
    script = f"{code}; import sys; print([m for m in {absent.split()} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"[]"
