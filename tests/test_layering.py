"""The architecture: imports run one way, folders stay small, and what is private stays so."""

import ast
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ORDER = ["dc", "solvers", "problems", "learn", "study", "cli"]
ALLOWED = {layer: {*ORDER[: k + 1]} for k, layer in enumerate(ORDER)} | {"data": {"data"}}
ALLOWED["learn"].add("data")
ALLOWED["study"].add("data")
ALLOWED["cli"].add("data")
MOST_MODULES = 14
NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}


def sources():
    """Every module's syntax tree, by the parts of its name. A package's last is ``__init__``."""
    found = {}
    for top in ("nsopt", "problems", "solvers"):
        for path in sorted((ROOT / top).rglob("*.py")):
            parts = path.relative_to(ROOT).with_suffix("").parts
            name = parts if top == "nsopt" else ("nsopt", *parts)
            found[name] = ast.parse(path.read_text(encoding="utf-8"))
    return found


SOURCES = sources()
FOLDERS = sorted({name[:-1] for name in SOURCES})


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def layer_of(name):
    """None for the helpers in nsopt itself. Its public names come from the solvers and below."""
    if len(name) > 1 and name[1].startswith("_"):
        return None
    return name[1] if len(name) > 1 and name[1] in ALLOWED else "solvers"


def imports(tree):
    """The parts of each name that a module imports, inside functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import"
            yield from ((*node.module.split("."), alias.name) for alias in node.names)


def upward_imports(module, tree):
    allowed = {None, *ALLOWED.get(layer_of(module), ())}
    for name in imports(tree):
        is_bare = name[0] in ALLOWED
        if is_bare or (name[0] == "nsopt" and layer_of(name) not in allowed):
            yield name


def private_imports(module, tree):
    """A private module is for its folder and those within, and a private name for its folder."""
    folder = module[:-1]
    for name in (name for name in imports(tree) if name[0] == "nsopt"):
        for at, part in enumerate(name):
            owner = name[:at] if name[:at] in FOLDERS else name[: at - 1]
            is_module = name[: at + 1] in SOURCES or name[: at + 1] in FOLDERS
            if is_private(part) and owner != (folder[: len(owner)] if is_module else folder):
                yield name


@cache
def private_attributes(layer):
    """The private names that a layer's classes define, and that its modules do."""
    trees = [tree for module, tree in SOURCES.items() if layer_of(module) == layer]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    scopes = [node for node in nodes if isinstance(node, ast.Module | ast.ClassDef)]
    names = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and getattr(node.value, "id", None) == "self"
    }
    for statement in (statement for scope in scopes for statement in scope.body):
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(statement.name)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            parts = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            names |= {node.id for node in parts if isinstance(node.ctx, ast.Store)}
    return set(filter(is_private, names))


def foreign_attributes(module, tree):
    """Without types, an attribute is another layer's if that defines the name and ours does not."""
    layer = layer_of(module)
    others = {name for other in ALLOWED if other != layer for name in private_attributes(other)}
    foreign = others - private_attributes(layer) - NAMED_TUPLE
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr in foreign:
            yield (node.attr,)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "").endswith("attr"):
            yield from ((a.value,) for a in node.args[1:2] if getattr(a, "value", 0) in foreign)


def offences(rule, modules):
    found = [(module, name) for module in modules for name in rule(module, SOURCES[module])]
    return sorted({f"{'.'.join(module)}: {'.'.join(name)}" for module, name in found})


@pytest.mark.parametrize("rule", [upward_imports, private_imports, foreign_attributes])
@pytest.mark.parametrize("layer", [*ALLOWED, None])
def test_a_layer_keeps_to_itself_and_to_what_those_below_export(layer, rule):
    entries = [("nsopt", "__init__"), ("nsopt", "__main__")] if rule is upward_imports else []
    modules = [module for module in SOURCES if layer_of(module) == layer and module not in entries]
    assert modules
    assert offences(rule, modules) == []


@pytest.mark.parametrize(
    ("rule", "code", "breaks"),
    [
        (upward_imports, "def f():\n    from nsopt.cli import main", True),
        (upward_imports, "import solvers", True),
        (upward_imports, "import nsopt; from nsopt.data import read", False),
        (private_imports, "from nsopt.data._read import read", True),
        (private_imports, "from nsopt.study.distributed import _shards", True),
        (private_imports, "from nsopt.study._run import _libraries", True),
        (private_imports, "from nsopt.study._run import Run; from nsopt import _checks", False),
        (foreign_attributes, "table._positions", True),
        (foreign_attributes, "getattr(table, '_positions')", True),
        (foreign_attributes, "study._by_key, row._replace()", False),
    ],
)
def test_the_rules_tell_a_breach_from_what_is_allowed(rule, code, breaks):
    assert any(rule(("nsopt", "study", "plots", "_new"), ast.parse(code))) == breaks


def test_no_folder_has_too_many_modules():
    sizes = {".".join(f): sum(module[:-1] == f for module in SOURCES) for f in FOLDERS}
    assert {folder: size for folder, size in sizes.items() if size > MOST_MODULES} == {}


def test_every_folder_says_what_it_is_for():
    trees = {".".join(folder): SOURCES.get((*folder, "__init__")) for folder in FOLDERS}
    assert [name for name, tree in trees.items() if not (tree and ast.get_docstring(tree))] == []


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import nsopt", "numpy numba"),
        ("import nsopt.data", "numba pyarrow"),
        ("from nsopt.problems import academic, auc, mil, polyhedral, transductive", "sklearn tqdm"),
        ("import nsopt.learn, nsopt.study", "matplotlib dask"),
    ],
)
def test_imports_stay_light(code, absent):
    script = f"{code}; import sys; print([m for m in {absent.split()} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"[]"
