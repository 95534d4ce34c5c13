"""One self-contained HTML file that explains a result."""

from os import PathLike
from pathlib import Path

from wonted.errors import WontedError
from wonted.result import Result
from wonted.series.result import SeriesResult


def write_report(result: Result, path: str | PathLike[str]) -> None:
    """Write the report of a check or a scan. It opens offline, and runs no script."""
    if isinstance(result, SeriesResult):
        from wonted.report.series import series_page

        page = series_page(result)
    else:
        page = result.page()  # type: ignore[attr-defined]
    try:
        Path(path).write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise WontedError(
            f"The report cannot be written to {path}: {error.strerror}. Choose another path."
        ) from error
