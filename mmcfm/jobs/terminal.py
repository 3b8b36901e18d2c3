"""Progress and tables. Users' names are printed as text, never read as Rich markup."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table

from mmcfm.data.records import Problem

T = TypeVar('T')


def progress(items: Iterable[T], description: str, total: int) -> Iterable[T]:
    """A bar on a terminal; in a log, a line for each tenth."""
    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(items, description, total=total, console=console)
        return
    for done, item in enumerate(items, 1):
        yield item
        if done * 10 // total > (done - 1) * 10 // total and (total >= 200 or done == total):
            console.print(f'{description}: {done}/{total}', highlight=False)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD)
    for column in table.columns[1:]:
        column.justify = 'right'
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, width=1000).print(table)


def print_problems(problems: list[Problem], out: Path) -> None:
    if problems:
        counts = Counter(problem.action for problem in problems)
        summary = ', '.join(f'{action}: {count}' for action, count in counts.items())
        print(f'Problems ({summary}), all listed in {out / "problems.json"}:')
        for problem in problems[:5]:
            print(f'  {problem.file}: {problem.cause}; {problem.action}')
