import pytest

from edge.alerts.delivery import PublisherStatus
from edge.service.metrics import MetricsCollector
from edge.service.status import ServiceStatus
from edge.video.source import SourceStats
from tests.support.service import make_camera_status, make_result


@pytest.fixture(scope="module")
def samples():
    """Values by metric name and label values."""
    stats = SourceStats(frame_count=50, dropped_count=4, damaged_count=3, disconnect_count=2)
    status = ServiceStatus(
        cameras=(
            make_camera_status(source_stats=stats, analysed_count=20, rested_count=6, event_count=1),
            make_camera_status(name="yard", state="offline", score=None),
        ),
        publishers=(PublisherStatus("mqtt", "", waiting_count=7, delivered_count=8, dropped_count=9),),
        dropped_counts={"output": 11},
    )
    collector = MetricsCollector(lambda: status)
    collector.observe_result("gate", make_result(0), 0.04)
    collector.observe_result("removed", make_result(0), 0.04)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in collector.collect()
        for sample in family.samples
    }


def test_collector_exports_each_counter_under_its_name(samples):
    expected = {
        ("edge_frames_total", "gate"): 50,
        ("edge_dropped_frames_total", "gate"): 4,
        ("edge_damaged_packets_total", "gate"): 3,
        ("edge_reconnects_total", "gate"): 2,
        ("edge_analysed_frames_total", "gate"): 20,
        ("edge_rested_frames_total", "gate"): 6,
        ("edge_events_total", "gate"): 1,
        ("edge_alerts_waiting", "mqtt"): 7,
        ("edge_alerts_delivered_total", "mqtt"): 8,
        ("edge_alerts_dropped_total", "mqtt"): 9,
        ("edge_dropped_messages_total", "output"): 11,
        ("edge_frame_age_seconds_count", "gate"): 1,
    }
    assert {key: samples[key] for key in expected} == expected


def test_offline_camera_has_no_score_or_rate(samples):
    assert samples["edge_camera_state", "yard", "offline"] == 1
    assert ("edge_score", "yard") not in samples
    assert samples["edge_analysed_per_second", "yard"] == 0


def test_removed_camera_has_no_samples(samples):
    assert not [key for key in samples if "removed" in key]
