"""A server's figures in Prometheus's format. Every label is a word of ours, never one of a user's."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from trinitas import __version__
from trinitas.access import stored_audit
from trinitas.errors import StoreError
from trinitas.memory import Memory
from trinitas.monitoring import calls


def render(memory: Memory, responses: Mapping[int, int], connections: int) -> bytes:
    """The text of `/metrics`, given the HTTP responses by status. It may wait for the database."""
    registry = CollectorRegistry()
    registry.register(_ServerCollector(memory, responses, connections))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _ServerCollector(Collector):
    def __init__(self, memory: Memory, responses: Mapping[int, int], connections: int) -> None:
        self._memory = memory
        self._responses = responses
        self._connections = connections

    def collect(self) -> Iterator[Metric]:
        build = GaugeMetricFamily("trinitas_build_info", "The version that runs.", labels=["version"])
        build.add_metric([__version__], 1)
        yield build
        yield GaugeMetricFamily("trinitas_connections", "Open network connections.", self._connections)
        responses = CounterMetricFamily("trinitas_http_responses", "HTTP responses.", labels=["status"])
        for status, count in sorted(self._responses.items()):
            responses.add_metric([str(status)], count)
        yield responses
        yield from _tool_metrics()
        yield from self._store_metrics()

    def _store_metrics(self) -> Iterator[Metric]:
        is_up = self._memory.store.is_usable()
        yield GaugeMetricFamily("trinitas_database_up", "1 if the database can be used, or else 0.", is_up)
        if is_up:
            with contextlib.suppress(StoreError):
                pending = self._memory.pending_embeddings()
                yield GaugeMetricFamily(
                    "trinitas_pending_embeddings", "Memories with no vector yet.", pending
                )
        unsaved = stored_audit.unsaved(self._memory.settings)
        yield GaugeMetricFamily("trinitas_audit_lines_waiting", "Audit lines not saved yet.", len(unsaved))
        yield CounterMetricFamily("trinitas_audit_lines_dropped", "Audit lines given up.", unsaved.dropped)


def _tool_metrics() -> Iterator[Metric]:
    counts = CounterMetricFamily("trinitas_tool_calls", "Finished tool calls.", labels=["tool", "outcome"])
    durations = HistogramMetricFamily("trinitas_tool_seconds", "How long tools ran.", labels=["tool"])
    bounds = [*map(str, calls.BUCKET_SECONDS), "+Inf"]
    for tool, totals in sorted(calls.totals().items()):
        for outcome, count in sorted(totals.outcomes.items()):
            counts.add_metric([tool, outcome], count)
        buckets = list(zip(bounds, itertools.accumulate(totals.buckets), strict=True))
        durations.add_metric([tool], buckets, totals.seconds)
    yield counts
    yield durations
