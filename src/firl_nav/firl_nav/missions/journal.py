"""The unfinished mission, kept in a file so that it outlasts a restart."""

import json
from pathlib import Path

from firl_core.config import Config, validate
from firl_core.io.files import atomic_write, require_file, require_version
from firl_geometry.errors import InputError
from firl_nav.missions.definition import MAX_BYTES
from firl_nav.missions.sequence import Progress

JOURNAL_VERSION = 1


class Entry(Config):
    """`text` is the mission's YAML, from `source`. `site` is the site's folder, if there is one.

    `pose` is where odometry last put the robot, if the mission's poses lie in that frame.
    """

    version: int = JOURNAL_VERSION
    source: str
    text: str
    site: str = ""
    progress: Progress = Progress()
    pose: tuple[float, float, float] | None = None


class Journal:
    """With no path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._written: Entry | None = None

    def read(self) -> Entry | None:
        """What the last process left. Raises InputError or OSError."""
        if self.path is None or not self.path.exists():
            return None
        source = f"saved mission {self.path}"
        require_file(self.path, "saved mission", 8 * MAX_BYTES)
        try:
            values = json.loads(self.path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source}: not JSON ({error})") from None
        if isinstance(values, dict):
            require_version(values.get("version", 1), JOURNAL_VERSION, source)
        self._written = validate(Entry, values, source)
        return self._written

    def keep(self, entry: Entry | None) -> bool:
        """Write the entry, or with None remove it; false if it is unchanged. Raises as `read`."""
        if self.path is None or entry == self._written:
            return False
        self._written = entry
        if entry is None:
            self.path.unlink(missing_ok=True)
        else:
            with atomic_write(self.path) as scratch:
                scratch.write_text(entry.model_dump_json() + "\n", "utf-8")
        return True
