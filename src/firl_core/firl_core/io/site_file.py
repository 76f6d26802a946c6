"""SITE/site.yaml: reading it, following its changes, and editing it with its comments kept."""

import fcntl
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap

from firl_core.config import Config, validate
from firl_core.io.files import MAX_YAML_BYTES, atomic_write, require_file, require_version
from firl_core.io.yaml import parse_yaml
from firl_core.site import Annotations, Place, Zone, ZoneType
from firl_geometry.errors import InputError

SITE_FILE = "site.yaml"
SITE_FILE_VERSION = 1
MAX_ZONES = 5000
MAX_NAME = 100
_ZONE_TYPES = {kind.replace("_", ""): kind for kind in get_args(ZoneType)}  # as Nav2's `keepout`


class _Sections(Config):
    version: Any = SITE_FILE_VERSION
    places: Any = None
    zones: Any = None


def read_annotations(folder: Path) -> Annotations:
    """The places and zones of a site. An error names the file, the entry and the cause."""
    path = folder / SITE_FILE
    return _parse(_content(path), path)


def add_place(folder: Path, name: str, place: Place, replace: bool = False) -> None:
    """Save a place. A name that is taken is refused, unless one says `replace`."""
    name = _place_name(name, folder / SITE_FILE)
    with _editing(folder) as (document, before):
        if name.lower() in before.places and not replace:
            raise InputError(f"{folder / SITE_FILE}: there is a place {name!r} already")
        places = _section(document, "places", {})
        places[_place_key(places, before, name)] = _entry(place)


def remove_place(folder: Path, name: str) -> None:
    """Delete a place."""
    with _editing(folder) as (document, before):
        before.place(name)
        places = _section(document, "places", {})
        del places[_place_key(places, before, name)]


def add_zone(folder: Path, zone: Zone, replace: bool = False) -> None:
    """Save a zone. A name that is taken is refused, unless one says `replace`."""
    with _editing(folder) as (document, before):
        zones = _section(document, "zones", [])
        taken = _zone_indices(before, zone.name) if zone.name else []
        if taken and not replace:
            raise InputError(f"{folder / SITE_FILE}: there is a zone {zone.name!r} already")
        if taken:
            zones[taken[0]] = _entry(zone)
        else:
            zones.append(_entry(zone))


def remove_zone(folder: Path, name: str) -> None:
    """Delete the zones of a name."""
    with _editing(folder) as (document, before):
        if not (indices := _zone_indices(before, name)):
            raise InputError(f"{folder / SITE_FILE}: there is no zone {name!r}")
        for index in reversed(indices):
            del _section(document, "zones", [])[index]


def add_annotations(folder: Path, added: Annotations) -> None:
    """Save many places and zones at once. Those whose names are taken are passed over."""
    with _editing(folder) as (document, before):
        places = _section(document, "places", {})
        places.update({k: _entry(v) for k, v in added.places.items() if k not in before.places})
        zones = _section(document, "zones", [])
        zones.extend(_entry(zone) for zone in added.zones if not _zone_indices(before, zone.name))


def zone_label(zone: Zone, index: int) -> str:
    """How a message names the zone at an index of the list."""
    return f"zone {zone.name!r}" if zone.name else f"zone {index + 1}"


class SiteFile:
    """`annotations` follows the file. A bad edit leaves them as they were, and sets `problem`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._signature = self._stat()
        self.annotations = read_annotations(folder)
        self.problem = ""

    def refresh(self) -> None:
        """Read the file again if it has changed, which is quick to tell."""
        if (signature := self._stat()) == self._signature:
            return
        self._signature = signature
        try:
            require_file(self.folder / SITE_FILE, "site", MAX_YAML_BYTES)  # editors empty it first
            self.annotations = read_annotations(self.folder)
            self.problem = ""
        except (InputError, OSError) as error:
            self.problem = str(error)

    def _stat(self) -> tuple[int, ...]:
        try:
            status = (self.folder / SITE_FILE).stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size


def _content(path: Path) -> bytes:
    if path.parent.is_file():
        raise InputError(f"site {path.parent}: this is a file; give the site's folder")
    if not path.parent.is_dir():
        raise InputError(f"site {path.parent}: no such folder; make one with `firl site build`")
    if not path.is_file() or path.stat().st_size:
        require_file(path, "site", MAX_YAML_BYTES)
    return path.read_bytes()


def _parse(content: bytes, path: Path) -> Annotations:
    written = parse_yaml(content, str(path), ["name"])
    sections = validate(_Sections, {} if written is None else written, str(path))
    require_version(sections.version, SITE_FILE_VERSION, str(path))
    if not isinstance(sections.places or {}, dict):
        raise InputError(f"{path}: 'places' must hold names, each with a pose")
    if not isinstance(sections.zones or [], list):
        raise InputError(f"{path}: 'zones' must be a list")
    if len(sections.zones or []) > MAX_ZONES:
        raise InputError(f"{path}: more zones than the limit of {MAX_ZONES:,}")
    places = {
        _place_name(name, path): validate(Place, entry, f"{path}: place {str(name)!r}")
        for name, entry in _mappings((sections.places or {}).items(), path, "place")
    }
    zones = []
    for number, entry in _mappings(enumerate(sections.zones or [], 1), path, "zone"):
        label = repr(str(entry["name"])) if entry.get("name") else number
        spelt = re.sub("[-_ ]", "", str(entry.get("type")).lower())
        entry |= {"type": _ZONE_TYPES[spelt]} if spelt in _ZONE_TYPES else {}
        zones.append(validate(Zone, entry, f"{path}: zone {label}"))
    return Annotations(places, tuple(zones))


def _mappings(entries: Any, path: Path, kind: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    example = "{pose: [x, y, yaw], z: 0}" if kind == "place" else "{name, type, polygon, z}"
    for name, entry in entries:
        if not isinstance(entry, dict):
            raise InputError(f"{path}: {kind} {name!r}: it must be of the form {example}")
        yield name, entry


def _place_name(name: Any, path: Path) -> str:
    if name is None:
        raise InputError(f"{path}: a place has no name; put the name null in quotes")
    text = str(name).strip()
    if not 0 < len(text) <= MAX_NAME or not text.isprintable():
        raise InputError(f"{path}: place {text!r:.60}: a name is 1 to {MAX_NAME} characters")
    return text


def _zone_indices(annotations: Annotations, name: str) -> list[int]:
    return [k for k, zone in enumerate(annotations.zones) if zone.name.lower() == name.lower()]


def _key(mapping: Any, name: str) -> Any:
    """As the file spells it."""
    return next((key for key in mapping if str(key).lower() == name.strip().lower()), name)


def _place_key(places: Any, before: Annotations, name: str) -> Any:
    """By its position, since the writer takes a name such as 1.10 for a number."""
    return dict(zip(before.places, places)).get(name.strip().lower(), name)


def _section(document: Any, name: str, empty: Any) -> Any:
    key = _key(document, name)
    if not document.get(key):
        document[key] = empty
    return document[key]


def _entry(model: Config) -> CommentedMap:
    entry = CommentedMap(model.model_dump(mode="json", exclude_defaults=True))
    entry.fa.set_flow_style()
    return entry


@contextmanager
def _editing(folder: Path) -> Iterator[tuple[Any, Annotations]]:
    """One editor at a time. The file is replaced only by one that reads back."""
    path = folder / SITE_FILE
    _content(path)
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        content = _content(path)
        before = _parse(content, path)
        yaml = YAML()
        yaml.preserve_quotes = True
        yaml.width = 1 << 20
        yaml.indent(sequence=4, offset=2)
        yaml.representer.add_representer(str, _quoted_if_needed)
        try:
            document = yaml.load(content)
        except YAMLError as error:
            raise InputError(f"{path}: {str(error).strip().splitlines()[0]}") from None
        text = io.BytesIO()
        if document is None:  # which has lost any comments
            document = {}
            comments = (line for line in content.splitlines() if line.startswith(b"#"))
            text.writelines(line + b"\n" for line in comments)
        yield document, before
        yaml.dump(document, text)
        if text.tell() > MAX_YAML_BYTES:
            raise InputError(f"{path}: it would pass the limit of {MAX_YAML_BYTES / 1e6:g} MB")
        _parse(text.getvalue(), path)
        with atomic_write(path) as scratch:
            scratch.write_bytes(text.getvalue())
    finally:
        os.close(lock)


def _quoted_if_needed(representer: Any, text: str) -> Any:
    """The writer's YAML 1.2 would leave `no` bare, which the reader takes for false."""
    style = "'" if text.lower() in ("yes", "no", "on", "off") else None
    return representer.represent_scalar("tag:yaml.org,2002:str", text, style=style)
