"""Prometheus metrics, computed from a `ServiceStatus`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

from prometheus_client import Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edge.pipeline.results import Result
from edge.service.status import CameraState, CameraStatus, ServiceStatus

FRAME_AGE_BUCKETS_S = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 1, 2, 5)


class _MetricDefinition(NamedTuple):
    family_class: type[GaugeMetricFamily] | type[CounterMetricFamily]
    name: str
    description: str

    def build_family(self, label: str, values: Mapping[str, float | None]) -> Metric:
        """Return one sample for each label value in `values`, omitting those that map to None."""
        family = self.family_class(f"edge_{self.name}", self.description, labels=[label])
        for label_value, value in values.items():
            if value is not None:
                family.add_metric([label_value], value)
        return family


def _define_gauge(name: str, description: str) -> _MetricDefinition:
    return _MetricDefinition(GaugeMetricFamily, name, description)


def _define_counter(name: str, description: str) -> _MetricDefinition:
    return _MetricDefinition(CounterMetricFamily, name, description)


_CAMERA_METRICS: dict[_MetricDefinition, Callable[[CameraStatus], float | None]] = {
    _define_gauge("score", "Current score; absent while the camera is offline or blind."): lambda camera: camera.score,
    _define_gauge("alarm", "1 while an event is open."): lambda camera: camera.has_alarm,
    _define_gauge("analysed_per_second", "Frames analysed per second."): (
        lambda camera: 0 if camera.state == "offline" else camera.analysed_rate_hz
    ),
    _define_gauge("overloaded", "1 while frames are dropped for lack of compute."): lambda camera: camera.is_overloaded,
    _define_counter("frames", "Frames decoded."): lambda camera: camera.source_stats.frame_count,
    _define_counter("analysed_frames", "Frames analysed."): lambda camera: camera.analysed_count,
    _define_counter("rested_frames", "Frames analysed without the temporal detector."): (
        lambda camera: camera.rested_count
    ),
    _define_counter("dropped_frames", "Frames replaced by a newer one before analysis."): (
        lambda camera: camera.source_stats.dropped_count
    ),
    _define_counter("damaged_packets", "Packets with decoding errors."): (
        lambda camera: camera.source_stats.damaged_count
    ),
    _define_counter("reconnects", "Connection attempts that ended."): (
        lambda camera: camera.source_stats.disconnect_count
    ),
    _define_counter("events", "Events raised."): lambda camera: camera.event_count,
}
_PUBLISHER_METRICS = {
    _define_gauge("alerts_waiting", "Alerts in the outbox."): "waiting_count",
    _define_counter("alerts_delivered", "Alerts accepted by the receiver."): "delivered_count",
    _define_counter("alerts_dropped", "Alerts discarded because the outbox was full."): "dropped_count",
}
_DROPPED_MESSAGES = _define_counter("dropped_messages", "Items discarded because an internal queue was full.")


class MetricsCollector(Collector):
    """Takes one status snapshot from `get_status` for each scrape."""

    def __init__(self, get_status: Callable[[], ServiceStatus]) -> None:
        self._get_status = get_status
        self._frame_age = Histogram(
            "edge_frame_age_seconds",
            "Time from the arrival of a frame to its result.",
            ["camera"],
            registry=None,
            buckets=FRAME_AGE_BUCKETS_S,
        )

    def observe_result(self, camera: str, result: Result, frame_age_s: float | None) -> None:
        """A `ResultCallback` that adds `frame_age_s` to the histogram of `camera`. Any thread may call it."""
        if frame_age_s is not None:
            self._frame_age.labels(camera).observe(frame_age_s)

    def collect(self) -> Iterator[Metric]:
        """Yield every `edge_*` metric."""
        status = self._get_status()
        yield _build_state_family(status.cameras)
        for definition, get_value in _CAMERA_METRICS.items():
            yield definition.build_family("camera", {camera.name: get_value(camera) for camera in status.cameras})
        yield from self._collect_frame_ages({camera.name for camera in status.cameras})
        for definition, field_name in _PUBLISHER_METRICS.items():
            values = {publisher.name: getattr(publisher, field_name) for publisher in status.publishers}
            yield definition.build_family("to", values)
        yield _DROPPED_MESSAGES.build_family("queue", status.dropped_counts)
        storage = status.storage
        yield GaugeMetricFamily("edge_storage_fault", "1 while the storage has a fault.", bool(storage.fault))
        yield GaugeMetricFamily("edge_storage_free_bytes", "Free space on the storage disk.", storage.free_bytes)
        yield CounterMetricFamily("edge_unsaved_files", "Snapshots and clips not saved.", storage.unsaved_file_count)

    def _collect_frame_ages(self, camera_names: set[str]) -> Iterator[Metric]:
        """Omit the histograms of cameras that were removed."""
        for family in self._frame_age.collect():
            family.samples = [sample for sample in family.samples if sample.labels["camera"] in camera_names]
            yield family


def _build_state_family(cameras: Sequence[CameraStatus]) -> Metric:
    family = GaugeMetricFamily("edge_camera_state", "1 for the camera's current state.", labels=["camera", "state"])
    for camera in cameras:
        for state in get_args(CameraState):
            family.add_metric([camera.name, state], camera.state == state)
    return family
