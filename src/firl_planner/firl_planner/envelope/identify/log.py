"""A record of commands and velocities, and its CSV form."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from firl_core.io.csv import read_table
from firl_core.io.files import atomic_write
from firl_geometry.arrays import Array
from firl_geometry.errors import InputError

COMMAND_COLUMNS = ("cmd_vx", "cmd_vy", "cmd_wz")
TWIST_COLUMNS = ("vx", "vy", "wz")


@dataclass(frozen=True)
class MotionLog:
    """`stamps` (n,) in seconds, measured body `twists` (n, 3), and the `commands` then in force.

    `commands` is None for a robot that was driven some other way, such as by its tablet.
    """

    stamps: Array
    twists: Array
    commands: Array | None = None


def read_csv_log(path: Path) -> MotionLog:
    """Read `t,cmd_vx,cmd_vy,cmd_wz,vx,vy,wz`. The three commands may all be absent."""
    table = read_table(path, ("t", *TWIST_COLUMNS), "log", optional=COMMAND_COLUMNS)
    missing = [name for name in COMMAND_COLUMNS if name not in table]
    if 0 < len(missing) < len(COMMAND_COLUMNS):
        raise InputError(f"log {path}: no {', '.join(missing)}; give all three commands, or none")
    commands = None if missing else np.column_stack([table[name] for name in COMMAND_COLUMNS])
    return MotionLog(table["t"], np.column_stack([table[name] for name in TWIST_COLUMNS]), commands)


def write_csv_log(path: Path, log: MotionLog) -> None:
    """The inverse of `read_csv_log`, to four decimals."""
    names = ["t", *TWIST_COLUMNS]
    columns = [log.stamps, log.twists]
    if log.commands is not None:
        names[1:1] = COMMAND_COLUMNS
        columns[1:1] = [log.commands]
    with atomic_write(path) as scratch:
        np.savetxt(
            scratch, np.column_stack(columns), "%.4f", ",", header=",".join(names), comments=""
        )
