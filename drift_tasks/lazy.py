"""Exports that are imported on first use, so that DAG files and `--help` load nothing heavy."""

from collections.abc import Callable, Mapping
from importlib import import_module


def lazy_exports(package: str, modules: Mapping[str, tuple[str, ...]]) -> Callable[[str], object]:
    """A module-level `__getattr__`, given the names that each of the package's modules exports."""
    module_of = {name: module for module, names in modules.items() for name in names}

    def export(name: str) -> object:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_of[name]}"), name)

    return export
