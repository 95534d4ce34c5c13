"""Putting scored rows back into the input's order, as a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from wonted.arrays import Floats
from wonted.phrases import counted
from wonted.result import Status
from wonted.series.checks.protocol import Cause
from wonted.series.evidence import Scored
from wonted.series.explaining import Explainer
from wonted.series.result import Judged, SeriesResult
from wonted.series.task import SeriesTask
from wonted.series.tracking import Tracker


@dataclass(frozen=True)
class Share:
    """One task's rows of a result."""

    judged: Judged
    channel_scores: Floats
    hardly_judged: int
    """Rows that the method could not score."""

    @classmethod
    def of(
        cls,
        task: SeriesTask,
        scored: Scored,
        tracker: Tracker,
        explainer: Explainer,
        last: bool = True,
    ) -> "Share":
        judged = Judged(
            task.name,
            task.settings.method,
            scored.series,
            scored.row_scores(),
            tracker.feed(scored, last),
            explainer.nearest_taught,
            explainer.illustrate,
            list(compress(scored.series.channels, task.profile.total)),
        )
        return cls(
            judged, scored.channel_scores, int((scored.causes == Cause.RANGE).any(axis=1).sum())
        )


def assemble(shares: Sequence[Share]) -> SeriesResult:
    parts = [share.judged for share in shares]
    all_series = [part.series for part in parts]
    positions = np.concatenate([series.positions for series in all_series])
    in_order = (positions[1:] > positions[:-1]).all()
    order = slice(None) if in_order else np.argsort(positions, kind="stable")

    scores = np.concatenate([part.scores for part in parts])
    status = np.where(np.isnan(scores), np.int8(Status.NO_DATA), np.int8(Status.JUDGED))
    status[np.concatenate([series.off for series in all_series])] = Status.OFF
    frames = [
        pd.DataFrame(share.channel_scores, series.index, series.channels, copy=False)
        for share, series in zip(shares, all_series, strict=True)
    ]
    channel_scores = (pd.concat(frames) if len(frames) > 1 else frames[0]).iloc[order]
    names = [part.task for part in parts if part.task is not None]
    codes = np.repeat(np.arange(len(parts)) if names else -1, [len(s) for s in all_series])
    notes = [note for series in all_series for note in series.notes]
    if hardly := sum(share.hardly_judged for share in shares):
        notes.append(
            f"Judged only by the taught range: {counted(hardly, 'row')},"
            " in stretches too short for the method's windows."
        )
    return SeriesResult(
        scores=scores[order],
        incidents=[finding.incident for part in parts for finding in part.findings],
        tasks=pd.Categorical.from_codes(codes[order], pd.Index(names), validate=False),
        status_codes=status[order],
        index=channel_scores.index,
        notes=tuple(dict.fromkeys(notes)),
        channel_scores=channel_scores,
        parts=parts,
    )
