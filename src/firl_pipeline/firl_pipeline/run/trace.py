"""A run as a table over time, its file trace.csv, and the figures that sum it up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firl_core.io.files import atomic_write, require_file, require_version
from firl_geometry.arrays import Array
from firl_geometry.cvar import cvar
from firl_geometry.errors import InputError
from firl_planner.envelope.identify.log import COMMAND_COLUMNS, TWIST_COLUMNS, MotionLog

TRACE_VERSION = 2
MAX_ROWS = 2**16  # 43 minutes of guard ticks; a longer run is thinned to fit
OWN_COLUMNS = ("firl_vx", "firl_vy", "firl_wz")
COLUMNS = (
    *("t", "x", "y", "yaw"),
    *TWIST_COLUMNS,
    *COMMAND_COLUMNS,  # what the robot was sent
    *OWN_COLUMNS,  # in a replay, what FiRL would have sent, while it has a goal
    "cost_rate",  # the Finsler metric of the motion, s per s
    "risk",  # of the ground under the body; 1 is at the robot's limit
    "z",  # of the body
    "tilt",  # of the body from the vertical
)
_FIRST_COLUMNS = COLUMNS[: COLUMNS.index("z")]  # those of version 1
_TITLE = "# FiRL trace, version "
_MAX_BYTES = 100_000_000
PAUSE = 1.0  # s between two rows, which stand for a jump of the clock


@dataclass(frozen=True, eq=False)
class Trace:
    """`rows` is (n, len(COLUMNS)). NaN stands for what is not known."""

    rows: Array

    def __getitem__(self, names: str | Sequence[str]) -> Array:
        """One column, or several side by side."""
        if isinstance(names, str):
            return self.rows[:, COLUMNS.index(names)]
        return self.rows[:, [COLUMNS.index(name) for name in names]]

    @property
    def joined(self) -> Array:
        """Whether each row follows on from the one before."""
        steps = np.diff(self["t"], prepend=-math.inf)
        usual = np.median(steps[1:]) if len(steps) > 1 else 0.0
        return np.asarray(steps < max(0.9 * PAUSE, 2 * usual))

    def accumulated(self, name: str) -> Array:
        """A column's integral over time, up to each row."""
        steps = np.where(self.joined, np.diff(self["t"], prepend=0.0), 0.0)
        return np.cumsum(np.nan_to_num(self[name]) * steps)

    def log(self) -> MotionLog:
        """What an envelope is fitted to."""
        known = Trace(self.rows[np.isfinite(self["vx"])])
        commands = known[COMMAND_COLUMNS]
        sent = np.nan_to_num(commands) if np.isfinite(commands).any() else None
        return MotionLog(known["t"], known[TWIST_COLUMNS], sent)

    def measures(self, alpha: float) -> dict[str, float | None]:
        """The run in figures; None for one that cannot be known. Risk is weighted by distance."""
        way = np.hypot(*np.diff(self["x", "y"], axis=0, prepend=0.0).T) * self.joined
        risk = self["risk"]
        rated = np.isfinite(self["risk"]) & (way > 0)
        costed = np.isfinite(self["cost_rate"]).any()
        apart = np.abs(self[OWN_COLUMNS] - self[COMMAND_COLUMNS])
        apart = apart[np.isfinite(apart).all(axis=1)]
        return {
            "duration_s": float(self["t"][-1]) if len(way) else 0.0,
            "distance_m": float(way.sum()),
            "cost_s": float(self.accumulated("cost_rate")[-1]) if costed else None,
            "mean_risk": float(cvar(risk[rated], 1, way[rated])) if rated.any() else None,
            "tail_risk": float(cvar(risk[rated], alpha, way[rated])) if rated.any() else None,
            "command_difference_rms": float(np.sqrt(np.mean(apart**2))) if len(apart) else None,
            "command_difference_max": float(apart.max()) if len(apart) else None,
        }

    def save(self, folder: Path) -> None:
        """Write trace.csv."""
        head = f"{_TITLE}{TRACE_VERSION}\n{','.join(COLUMNS)}"
        with atomic_write(folder / "trace.csv") as scratch:
            np.savetxt(scratch, self.rows, "%.12g", ",", header=head, comments="")

    @classmethod
    def load(cls, folder: Path) -> "Trace":
        """Read a run's trace.csv."""
        path = folder / "trace.csv"
        require_file(path, "run", _MAX_BYTES)
        try:
            title, names, *lines = path.read_text("utf-8").splitlines()
            version = int(title.removeprefix(_TITLE))
            rows = np.array([line.split(",") for line in lines], float)
        except ValueError:
            raise InputError(f"run {path}: it is not as FiRL wrote it") from None
        require_version(version, TRACE_VERSION, f"run {path}")
        columns = _FIRST_COLUMNS if version == 1 else COLUMNS
        if names != ",".join(columns) or rows.shape[1:] != (len(columns),):
            raise InputError(f"run {path}: it is not as FiRL wrote it, or has no rows")
        return cls(np.pad(rows, ((0, 0), (0, len(COLUMNS) - len(columns))), constant_values=np.nan))


class TraceBuilder:
    """Takes any number of rows in bounded memory, by keeping every second one whenever full."""

    def __init__(self) -> None:
        self._rows = np.empty((MAX_ROWS, len(COLUMNS)))
        self._count = 0
        self._offered = 0
        self._stride = 1

    def add(self, row: Sequence[float]) -> None:
        """Take values in the order of `COLUMNS`."""
        if self._offered % self._stride == 0:
            self._rows[self._count] = row
            self._count += 1
        self._offered += 1
        if self._count == MAX_ROWS:
            self._count = MAX_ROWS // 2
            self._stride = 2 * self._stride
            self._rows[: self._count] = self._rows[::2]

    def trace(self) -> Trace:
        """The rows so far."""
        return Trace(self._rows[: self._count].copy())
