"""The trials of `firl bench faults`, kept as they end so that a long run can be taken up again."""

from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from firl_geometry.errors import InputError


class FaultTrial(NamedTuple):
    """How one went. The distance and the time are missing if it never got as far as the fault."""

    problems: tuple[str, ...]
    clearance: float | None = None  # m from the nearest foot to the edge, at the worst moment
    commanded_for: float | None = None  # s from the fault to the last motion command
    false_stops: int = 0  # walks that ended before the fault came, and were begun again


class FaultCase(NamedTuple):
    """Everything that sets one trial up."""

    driver: str
    fault: str
    repeat: int
    seed: int
    settings: tuple[str, ...]


class _Line(BaseModel):
    version: Literal[1] = 1
    case: FaultCase
    trial: FaultTrial


class FaultLog:
    """One line of JSON a trial. Without a path it only remembers."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.trials = dict[FaultCase, FaultTrial]()
        if path is None:
            return
        path.touch()
        try:
            lines = [_Line.model_validate_json(line) for line in path.read_bytes().splitlines()]
        except ValidationError:
            raise InputError(f"{path} is not a log of this benchmark") from None
        self.trials = {line.case: line.trial for line in lines}

    def add(self, case: FaultCase, trial: FaultTrial) -> None:
        """Keep one more."""
        self.trials[case] = trial
        if self._path is not None:
            with self._path.open("a") as file:
                file.write(_Line(case=case, trial=trial).model_dump_json() + "\n")
