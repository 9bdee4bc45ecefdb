"""What is made only when it is first used."""

from collections.abc import Callable, Collection, Iterator, Mapping
from importlib import import_module


class LazyMapping[Value](Mapping[str, Value]):
    def __init__(self, keys: Collection[str], make: Callable[[str], Value]) -> None:
        self._keys, self._make, self._made = keys, make, dict[str, Value]()

    def __getitem__(self, key: str) -> Value:
        if key not in self._keys:
            raise KeyError(key)
        if key not in self._made:
            self._made[key] = self._make(key)
        return self._made[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Value]]]:
        return dict, (dict(self),)


def lazy_exports(package: str, modules: Mapping[str, tuple[str, ...]]) -> Callable[[str], object]:
    """A module-level `__getattr__`, so that DAG files and `--help` import nothing heavy."""
    module_of = {name: module for module, names in modules.items() for name in names}

    def export(name: str) -> object:
        if name not in module_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_of[name]}"), name)

    return export
