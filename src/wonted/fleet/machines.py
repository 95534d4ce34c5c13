"""Which files belong to which machine."""

import re
from collections import defaultdict
from pathlib import Path

from wonted.errors import WontedError
from wonted.reading.files import PACKINGS, readable_files


def files_by_task(folder: Path, task_from: str | None) -> dict[str, list[Path]]:
    """A task for each file or subfolder, or for each name that `task_from` finds in their paths."""
    if not folder.is_dir():
        raise WontedError(f"There is no folder {folder}. Give one with a file for each machine.")
    try:
        pattern = None if task_from is None else re.compile(task_from)
    except re.error as error:
        raise WontedError(f'--task-from "{task_from}" is no regular expression: {error}.') from None

    folder, tasks = folder.absolute(), defaultdict(list)
    for file in readable_files(folder):
        tasks[_name(file.relative_to(folder), pattern)].append(file)
    if not tasks:
        raise WontedError(f"{folder} holds no tables and no photos. Name another folder.")
    if nameless := tasks.pop(None, None):
        raise WontedError(
            f'--task-from "{task_from}" finds no name in {nameless[0].relative_to(folder)}.'
            " Change the pattern, or move that file out of the folder."
        )
    return {name: files for name, files in tasks.items() if name}


def _name(path: Path, pattern: re.Pattern[str] | None) -> str | None:
    if pattern is not None:
        found = pattern.search(path.as_posix())
        return (found and found[min(pattern.groups, 1)]) or None
    if len(path.parts) > 1:
        return path.parts[0]
    return (path.with_suffix("") if path.suffix.lower() in PACKINGS else path).stem
