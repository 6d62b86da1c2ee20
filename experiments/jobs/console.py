"""Notices and progress bars. They go to standard error, which leaves standard output to results."""

from collections.abc import Iterable, Iterator

from rich.console import Console


def _console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    _console().print(message)


def track[Item](items: Iterable[Item], what: str, total: int, done: int = 0) -> Iterator[Item]:
    """A bar in a terminal or notebook, and a line for each tenth in a log file."""
    console = _console()
    if not (console.is_terminal or console.is_jupyter):
        for count, item in enumerate(items, done + 1):
            yield item
            if count * 10 // total > (count - 1) * 10 // total:
                console.print(f"{what}: {count}/{total}")
        return
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, refresh_per_second=2) as bar:
        task = bar.add_task(what, total=total, completed=done)
        for item in items:
            yield item
            bar.advance(task)


def in_words(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
