"""The wheel, built from a source distribution, works away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_module_and_runs_the_demo(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "*venv*")
    shutil.copytree(ROOT, source, symlinks=True, ignore=ignored)
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        wheel.extractall(site)

    modules = [p for top in ("nsopt", "problems", "solvers") for p in (source / top).rglob("*.py")]
    paths = {p.relative_to(source).as_posix().removeprefix("nsopt/") for p in modules}
    assert {f"nsopt/{path}" for path in paths} | {"nsopt/py.typed"} <= names
    assert all(name.startswith("nsopt") for name in names)

    script = (
        f"import nsopt.cli; assert nsopt.cli.__file__.startswith({str(site)!r});"
        "raise SystemExit(nsopt.cli.main(['cv', 'musk1', '--model', 'mil']))"
    )
    environment = {**os.environ, "PYTHONPATH": str(site)}
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=site, env=environment)
    assert b"accuracy" in shown.lower()
    assert b"auc" in shown.lower()
