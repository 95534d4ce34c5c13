"""The store's state for Prometheus, whichever process feeds its streams."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from wonted.store.incidents import IncidentLog
from wonted.store.streams import pulses
from wonted.store.tables import Store


@dataclass(frozen=True)
class StoreCollector(Collector):
    store: Store

    def collect(self) -> Iterator[Metric]:
        with self.store.transaction():
            tasks = self.store.names()
            counts, streams = IncidentLog(self.store).counts(), pulses(self.store)
        going = _gauge("open_incidents", "Incidents that have not ended.")
        found = _counter("incidents", "Incidents, in streams and in checks.")
        rows = _counter("rows", "Rows that the stream has taken.")
        score = _gauge("score", "Of the newest row that was looked at. 1 is the threshold.")
        pushed = _gauge("last_row_timestamp_seconds", "When the stream last took a row.")
        for task in tasks:
            now, ever = counts.get(task, (0, 0))
            going.add_metric([task], now)
            found.add_metric([task], ever)
            if pulse := streams.get(task):
                rows.add_metric([task], pulse.rows)
                score.add_metric([task], math.nan if pulse.score is None else pulse.score)
                pushed.add_metric([task], pulse.pushed_at)
        yield from (going, found, rows, score, pushed)


def _gauge(name: str, meaning: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"wonted_{name}", meaning, labels=["task"])


def _counter(name: str, meaning: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"wonted_{name}", meaning, labels=["task"])
