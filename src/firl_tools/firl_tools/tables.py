"""The Markdown tables that benchmarks print."""

from collections.abc import Iterable, Sequence


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]] = ()) -> str:
    """A table. Without rows it is the head, for `row`s that are printed as they come."""
    return "\n".join([row(header), "|---" * len(header) + "|", *map(row, rows)])


def row(cells: Iterable[str]) -> str:
    """One line."""
    return f"| {' | '.join(cells)} |"
