"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_LOG_PERIOD = 5.0


def way_to_go(metres: float, seconds: float) -> str:
    """The note beside a walk's bar."""
    return f"{metres:.1f} m and {seconds:.0f} s to go"


@contextmanager
def progress_bar(title: str, total: float) -> Iterator[Callable[[float, str], None]]:
    """Yield `show(done, note)`."""
    console = Console(stderr=True, markup=False, highlight=False)
    texts = (
        TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[note]}")
    )
    columns = (next(texts), BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), next(texts))
    logged = time.monotonic()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=total, note="")

        def show(done: float, note: str) -> None:
            nonlocal logged
            bar.update(task, completed=done, note=note)
            if not console.is_terminal and time.monotonic() - logged > _LOG_PERIOD:
                logged = time.monotonic()
                console.print(f"{title}: {min(done / total, 1):.0%} {note}", soft_wrap=True)

        yield show
