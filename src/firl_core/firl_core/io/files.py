"""Reading users' files with clear errors, and writing files without ever leaving half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from firl_core.io.yaml import parse_yaml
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
    if isinstance(found, bool) or not isinstance(found, int | float):
        raise InputError(f"{source}: its format version must be a number (got {found!r:.60})")
    if found not in range(1, newest + 1):
        raise InputError(f"{source}: format version {found}, but this FiRL reads up to {newest}")


def read_yaml(path: Path, what: str) -> Any:
    """Parse a YAML file, with its keys in lower case."""
    require_file(path, what, MAX_YAML_BYTES)
    return parse_yaml(path.read_bytes(), f"{what} {path}")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch name with the same suffix, which becomes `path` once it is written."""
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is a {'folder' if path.is_dir() else 'device'}")
    suffix = path.suffix
    path = path.resolve()  # a link stays, and its target is replaced
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{os.getpid()}{suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
