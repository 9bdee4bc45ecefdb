"""The shape of the package: which way imports run, and what the wheel holds."""

import ast
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = {"drift_tasks": "", "operators": "operators/", "schemas": "schemas/", "dags": "dags/"}

# A part imports only from itself and from the layers after its own. All else is the base, the last layer.
LAYERS = [
    {"__main__", "dags"},
    {"cli"},
    {"operators", "api", "tending"},
    {"pipeline"},
    {"report"},
    {"store"},
    {"explanation"},
    {"detection"},
    {"screening"},
    {"mining"},
    {"statistics"},
    {"measures"},
    {"sources", "simulation"},
    {"log"},
]
ONLY_IMPORTERS = {
    "airflow": {"operators", "dags"},
    "dask": {"pipeline"},
    "distributed": {"pipeline"},
    "great_expectations": {"sources"},
    "pm4py": {"detection"},
}


def installed_files():
    return {
        prefix + path.relative_to(ROOT / folder).as_posix(): path
        for folder, prefix in FOLDERS.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def imports():
    """Pairs of a part of the package and a module that it imports when it runs."""
    for name, path in installed_files().items():
        if name.endswith(".py"):
            part = name.removesuffix(".py").split("/")[0]
            nodes = list(ast.parse(path.read_text()).body)
            while nodes:
                node = nodes.pop()
                if isinstance(node, ast.Import):
                    yield from ((part, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    yield from ((part, f"{node.module}.{alias.name}") for alias in node.names)
                elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
                    nodes.extend(ast.iter_child_nodes(node))


def layer(part):
    return next((index for index, parts in enumerate(LAYERS) if part in parts), len(LAYERS))


def test_imports_run_one_way():
    own = {(part, module.split(".")[1]) for part, module in imports() if module.startswith("drift_tasks.")}
    upward = {(a, b) for a, b in own if a != b and layer(b) <= layer(a) and layer(b) < len(LAYERS)}
    assert ("pipeline", "mining") in own
    assert not upward


def test_a_type_name_means_one_thing():
    modules = [ast.parse(path.read_text()) for path in installed_files().values() if path.suffix == ".py"]
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert names["EventLog"] == 1
    assert not [name for name, count in names.items() if count > 1 and not name.startswith("_")]


@pytest.mark.parametrize("library", ONLY_IMPORTERS)
def test_each_heavy_library_has_its_place(library):
    importers = {part for part, module in imports() if module.split(".")[0] == library}
    assert importers == ONLY_IMPORTERS[library]


def test_the_wheel_holds_the_whole_tree(tmp_path):
    # A copy, since building leaves files behind, and stale ones would hide a missing package.
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "uv", "build", "--wheel", "--quiet"], cwd=tmp_path, check=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {f"drift_tasks/{name}" for name in installed_files()}
