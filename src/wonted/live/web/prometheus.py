"""The store's state for Prometheus, whichever process feeds its streams."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from wonted.store.incident_log import IncidentLog
from wonted.store.stream_log import stream_statuses
from wonted.store.tables import Store


@dataclass(frozen=True)
class StoreCollector(Collector):
    store: Store

    def collect(self) -> Iterator[Metric]:
        log = IncidentLog(self.store)
        with self.store.transaction():
            tasks, counts, last_seen = self.store.names(), log.counts(), log.last_seen()
            streams, fed = stream_statuses(self.store), stream_statuses(self.store, ended=True)
        opened = _gauge("open_incidents", "Incidents that have not recovered or ended.")
        found = _counter("incidents", "Incidents, in streams and in checks.")
        latest = _gauge("last_incident_timestamp_seconds", "When the latest incident was found.")
        rows = _counter("rows", "Rows that the stream has taken.")
        score = _gauge("score", "Of the newest row that was looked at. 1 is the threshold.")
        pushed = _gauge("last_row_timestamp_seconds", "When a stream last took a row.")
        # A file that fits no task is an incident of none, with an empty label.
        for task in [*tasks, None]:
            labels, (now, ever) = [task or ""], counts.get(task, (0, 0))
            opened.add_metric(labels, now)
            found.add_metric(labels, ever)
            if task in last_seen:
                latest.add_metric(labels, last_seen[task].timestamp())
        for task, status in fed.items():
            rows.add_metric([task], status.rows)
            pushed.add_metric([task], status.pushed_at)
        for task, status in streams.items():
            score.add_metric([task], math.nan if status.score is None else status.score)
        yield from (opened, found, latest, rows, score, pushed)


def _gauge(name: str, meaning: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"wonted_{name}", meaning, labels=["task"])


def _counter(name: str, meaning: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"wonted_{name}", meaning, labels=["task"])
