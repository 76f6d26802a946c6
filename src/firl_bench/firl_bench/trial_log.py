"""A benchmark's trials, kept as they end so that a long run can be taken up again, or shared."""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from firl_core.config import Config
from firl_geometry.errors import InputError
from firl_tools.progress import progress_bar

Result = dict[str, Any]


def log_arguments(parser: argparse.ArgumentParser) -> None:
    """Add --log."""
    parser.add_argument("--log", type=Path, help="keeps each trial; those in it are not run again")


def case_name(name: str, config: Config) -> str:
    """A name for `TrialLog.run`, with every setting that is not the default."""
    changed = yaml.safe_dump(config.model_dump(mode="json", exclude_defaults=True))
    return " ".join([name, *changed.removeprefix("{}").split()])


class TrialLog:
    """One line of JSON a trial. Without a path it only remembers."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._results: dict[str, Result] = {}
        if path is not None and path.exists():
            try:
                lines = [json.loads(line) for line in path.read_bytes().splitlines()]
                self._results = {line["case"]: line["result"] for line in lines}
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{path} is not a log of this benchmark") from None

    def run(self, name: str, seeds: Sequence[int], trial: Callable[[int], Result]) -> list[Result]:
        """The result for each seed. `name` must say all else that sets the trials up."""
        results = []
        with progress_bar(name, len(seeds)) as show:
            for seed in seeds:
                case = f"{name}, seed {seed}"
                if case not in self._results:
                    self._add(case, trial(seed))
                results.append(self._results[case])
                show(len(results), "")
        return results

    def _add(self, case: str, result: Result) -> None:
        self._results[case] = result
        if self._path is not None:
            with self._path.open("a") as file:
                file.write(json.dumps({"case": case, "result": result}) + "\n")
