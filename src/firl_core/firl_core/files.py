"""Reading users' files with clear errors, and writing files without ever leaving half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from firl_geometry.errors import InputError

MAX_YAML_BYTES = 2_000_000


def require_file(path: Path, what: str, max_bytes: int) -> None:
    """Refuse a file that is missing, empty or past its stated size."""
    if not path.is_file():
        raise InputError(f"{what} {path}: {'is a folder' if path.is_dir() else 'no such file'}")
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{what} {path}: the file is empty")
    if size > max_bytes:
        raise InputError(f"{what} {path}: larger than the limit of {max_bytes / 1e6:g} MB")


def require_version(found: Any, newest: int, source: str) -> None:
    """Refuse a stored format that this release does not know."""
    if found not in range(1, newest + 1):
        raise InputError(f"{source}: format version {found}, but this FiRL reads up to {newest}")


class _Loader(yaml.SafeLoader):
    """Keys in any letter case, but each only once: the second would silently win."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                key.value = key.value.lower()
                if key.value in seen:
                    problem = f"'{key.value}' is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path, what: str) -> Any:
    """Parse a YAML file, with its keys in lower case."""
    require_file(path, what, MAX_YAML_BYTES)
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{what} {path}{line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise InputError(f"{what} {path}: not YAML text in UTF-8") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch name with the same suffix, which becomes `path` once it is written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
