"""The small JSON files in which a sweep keeps its plan, and the scores of each run."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from pydantic import Field

from firl_core.config import Config, ConfigT, validate
from firl_core.io.files import atomic_write, require_file, require_version
from firl_geometry.errors import InputError

JOB_VERSION = 2
PLAN_VERSION = 1
RESULT_VERSION = 2
PLAN_FILE = "sweep.json"
NOMINAL = "nominal"
MAX_STEPS = 10**10
MAX_SEED = 10**6
_MAX_BYTES = 20_000_000


class Job(Config):
    """One run. `method` may carry settings of its own, as in `firl:task.risk_alpha=0.3`."""

    version: int = JOB_VERSION
    task: str
    method: str
    steps: int = Field(ge=1, lt=MAX_STEPS)
    seed: int = Field(ge=0, lt=MAX_SEED)
    overrides: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """Of its folder, and of its result."""
        return re.sub(r"[^\w.=-]", "_", f"{self.task}-{self.method}-{self.seed}")

    @property
    def command(self) -> str:
        """What trains it."""
        words = ["--method", self.method, "--steps", str(self.steps), "--seed", str(self.seed)]
        words += [word for pair in self.overrides for word in ("--set", pair)]
        return shlex.join(["firl", "train", "task", self.task, *words])


class Score(Config):
    """The measures over the episodes on one ground. None where there is nothing to measure."""

    varied: str  # the setting that differs from the task's own, or `NOMINAL`
    value: float | None
    ground: str
    episodes: int
    success: float
    falls: float | None
    energy: float | None  # J/m: all the work over all the distance
    time: float | None  # s, of the episodes that arrived
    cost: float
    tail: float  # CVaR at 0.1 of the cost
    tail_without_falls: float | None  # the same, over the episodes with no fall


class Result(Config):
    """A finished run. One that `diverged` is scored at its last good checkpoint."""

    version: int = RESULT_VERSION
    job: Job
    settings: dict[str, Any]
    diverged: str | None = None
    scores: tuple[Score, ...]

    @property
    def counts_every_fall(self) -> bool:
        """Version 1 took a Spot that strayed from its path for one that did not fall."""
        return self.version > 1 or self.job.task != "spot"


class Plan(Config):
    """Every run that has been asked of a sweep, finished or not."""

    version: int = PLAN_VERSION
    jobs: tuple[Job, ...] = ()


def write_record(path: Path, record: Config) -> None:
    """Write a job, a result or a plan, with a line for each score or job."""
    parts = []
    for key, value in record.model_dump(mode="json").items():
        rows = ",\n  ".join(map(json.dumps, value)) if key in ("scores", "jobs") else ""
        parts.append(f'"{key}": ' + (f"[\n  {rows}]" if rows else json.dumps(value)))
    with atomic_write(path) as scratch:
        scratch.write_text("{" + ",\n ".join(parts) + "}\n")


def read_record(kind: type[ConfigT], path: Path) -> ConfigT:
    """Read what `write_record` wrote."""
    what = kind.__name__.lower()
    require_file(path, what, _MAX_BYTES)
    try:
        values = json.loads(path.read_bytes())
        version = values.get("version", 1)
    except (ValueError, AttributeError):
        raise InputError(f"{what} {path}: not a JSON object") from None
    require_version(version, kind.model_fields["version"].default, f"{what} {path}")
    return validate(kind, values | {"version": version}, f"{what} {path}")


def result_path(folder: Path, job: Job) -> Path:
    """Where a job's result is, once it has one."""
    return folder / f"{job.name}.json"


def read_sweep(folder: Path) -> tuple[Plan, list[Result]]:
    """The plan, and the results that there are so far."""
    plan = read_record(Plan, folder / PLAN_FILE)
    paths = (result_path(folder, job) for job in plan.jobs)
    return plan, [read_record(Result, path) for path in paths if path.exists()]
