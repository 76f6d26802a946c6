"""Figures over many queries, of which some may fail."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from firl_geometry.errors import FirlError
from firl_tools.progress import progress_bar
from firl_tools.tables import markdown

Query = TypeVar("Query")
Answer = TypeVar("Answer")


class Scores(NamedTuple):
    """`passed` if every query was solved, and every figure that has bounds kept them."""

    table: str
    passed: bool


def score_queries(
    title: str,
    queries: Sequence[Query],
    measure: Callable[[Query], Mapping[str, float]],
    bounds: Mapping[str, tuple[float, float]] = {},
    means: Mapping[str, float] = {},
) -> Scores:
    """A row for each figure that `measure` gives, and a line for each query on which it raised.

    `bounds` hold for every query, and `means` are the most that a figure may average.
    """
    figures = defaultdict[str, list[float]](list)
    problems = []
    with progress_bar(title, len(queries)) as show:
        for done, query in enumerate(queries, 1):
            try:
                for name, value in measure(query).items():
                    figures[name].append(value)
            except FirlError as error:
                problems.append(f"Query {done} failed: {error}.")
            show(done, "")
    rows = [
        [name, f"{np.mean(v):.3f} ± {np.std(v):.3f}", f"{min(v):.3f}", f"{max(v):.3f}"]
        for name, v in figures.items()
    ]
    count = f"{len(queries) - len(problems)} of {len(queries)} queries were solved."
    for name, (low, high) in bounds.items():
        if not all(low <= value <= high for value in figures[name]):
            problems.append(f"Outside {low:g} to {high:g}: {name}.")
    for name, most in means.items():
        if figures[name] and np.mean(figures[name]) > most:
            problems.append(f"Over {most:g} on average: {name}.")
    table = markdown([title, "Mean", "Least", "Most"], rows)
    return Scores(f"{table}\n\n{' '.join([count, *problems])}", not problems)


def timed(work: Callable[[], Answer]) -> tuple[Answer, float]:
    """Its answer, and the CPU seconds that it took."""
    began = time.process_time()
    return work(), time.process_time() - began
