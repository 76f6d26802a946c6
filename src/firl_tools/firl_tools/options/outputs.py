"""Checks on the files that a command will write, made before it does any work."""

from collections.abc import Iterable
from pathlib import Path

from firl_geometry.errors import InputError

PICTURES = (".png", ".svg", ".pdf", ".jpg")


def check_outputs(inputs: Iterable[Path | None], out: Path | None, plot: Path | None) -> None:
    """No output may replace an input or the other output, and `plot` must name a picture."""
    if plot and plot.suffix.lower() not in PICTURES:
        raise InputError(f"--plot {plot}: the name must end in one of: {', '.join(PICTURES)}")
    taken = {path.resolve() for path in inputs if path}
    for option, path in (("--out", out), ("--plot", plot)):
        if path is None:
            continue
        if path.resolve() in taken:
            raise InputError(f"{option} {path}: inputs and outputs must be different files")
        if path.is_dir():
            raise InputError(f"{option} {path}: it is a folder")
        taken.add(path.resolve())
