"""Remembered views, each a JSON file in one folder."""

import json
import os
import re
import unicodedata
from pathlib import Path
from typing import Annotated

from pydantic import Field

from firl_core.config import Config, validate
from firl_core.io.files import atomic_write, require_file, require_version
from firl_core.site import Number
from firl_geometry.errors import InputError
from firl_nav.views.image import HIDDEN, HIGHEST, SIDE

VIEW_VERSION = 2
MAX_VIEW_BYTES = 2_000_000
_Height = Annotated[float, Field(ge=HIDDEN, le=HIGHEST)]
_Row = Annotated[tuple[_Height, ...], Field(min_length=SIDE, max_length=SIDE)]


class SitePose(Config):
    """Where on a site the robot stood. `name` is that of the site's folder."""

    name: str
    pose: tuple[Number, Number, Number]
    z: Number


class View(Config):
    """What a view's file holds. `pose` is where odometry put it, and is never steered by.

    `odometry_run` and `odometer_m` are the `Odometer`'s at that time. Version 1 has neither, and
    no `site`.
    """

    version: int = VIEW_VERSION
    encoder: str
    pose: tuple[float, float, float]
    odometry_run: str = ""
    odometer_m: float = Field(0.0, ge=0)
    site: SitePose | None = None
    features: tuple[Annotated[float, Field(ge=-1, le=1)], ...]
    image: tuple[_Row, ...] = Field(min_length=SIDE, max_length=SIDE)


class ViewStore:
    """Letter case and spaces round a name do not count."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(os.path.expanduser(folder))  # noqa: PTH111 (Path's raises on `~file`)

    def claim(self, name: str, replace: bool = False) -> Path:
        """The file for a new view. It must be free, unless it is to be replaced."""
        path = self._path(name)
        if path.exists() and not replace:
            raise InputError(f"there is a view '{path.stem}' already; ask to replace it, or rename")
        return path

    def save(self, name: str, view: View, replace: bool = False) -> Path:
        """Write a view, and return its file."""
        path = self.claim(name, replace)
        with atomic_write(path) as scratch:
            scratch.write_text(view.model_dump_json() + "\n", "utf-8")
        return path

    def load(self, name: str) -> View:
        """Read a view."""
        path = self._path(name)
        if not path.exists():
            known = ", ".join(sorted(other.stem for other in self._folder.glob("[!.]*.json")))
            raise InputError(f"no view '{path.stem}' in {self._folder}; it has: {known or 'none'}")
        require_file(path, "view", MAX_VIEW_BYTES)
        try:
            values = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"view {path}: not JSON ({error})") from None
        if isinstance(values, dict):
            require_version(values.get("version", 1), VIEW_VERSION, f"view {path}")
        return validate(View, values, f"view {path}")

    def _path(self, name: str) -> Path:
        stem = unicodedata.normalize("NFC", name.strip().lower())
        if not re.fullmatch(r"\w[\w -]{0,49}", stem):
            raise InputError(
                f"a view's name is 1 to 50 letters, digits, spaces, _ and - (got {name!r:.60})"
            )
        return self._folder / f"{stem}.json"
