from dataclasses import replace

import numpy as np
import pytest

from edge.core.verification import Verification
from edge.service.camera_monitor import CameraMonitor
from edge.video.source import SourceStats
from tests.support.service import make_result


class SimulatedCamera:
    """A live source's counters, and the monitor that reads them."""

    is_live = True

    def __init__(self, clock):
        self.clock = clock
        self.stats = SourceStats(is_online=True)
        self.monitor = CameraMonitor("gate", self, model_rate_hz=10, clock=clock)

    def get_stats(self):
        return self.stats

    def get_state(self):
        return self.monitor.snapshot.resolve_state(self.stats, self.is_live, self.clock.monotonic())

    def run_frames(self, duration_s, analysed_rate_hz=10, dropped_per_result=0, skipped_per_result=0, **result_fields):
        for _ in range(round(duration_s * analysed_rate_hz)):
            self.clock.advance(1 / analysed_rate_hz)
            self.stats = replace(
                self.stats,
                frame_count=self.stats.frame_count + 1 + dropped_per_result + skipped_per_result,
                dropped_count=self.stats.dropped_count + dropped_per_result,
                duration_s=self.stats.duration_s + 1 / analysed_rate_hz,
            )
            self.monitor.add_result(make_result(self.stats.duration_s, **result_fields), skipped_per_result > 0)


@pytest.fixture
def camera(clock):
    return SimulatedCamera(clock)


def test_camera_is_offline_until_its_first_result(camera):
    assert camera.get_state() == ("offline", "no pictures")
    camera.run_frames(0.1)
    assert camera.get_state() == ("online", "")


def test_camera_without_results_for_three_seconds_is_offline(camera, clock):
    camera.run_frames(0.1)
    clock.advance(2.9)
    assert camera.get_state() == ("online", "")
    clock.advance(0.2)
    assert camera.get_state() == ("offline", "no pictures")


def test_disconnected_camera_reports_the_problem_of_its_source(camera):
    camera.run_frames(0.1)
    camera.stats = SourceStats(is_online=False, problem="connection refused")
    assert camera.get_state() == ("offline", "connection refused")


@pytest.mark.parametrize(("alarm", "expected"), [(False, ("blind", "black")), (True, ("online", ""))])
def test_black_camera_is_blind_unless_an_event_is_open(camera, alarm, expected):
    camera.run_frames(6, image_bgr=np.zeros((90, 160, 3), np.uint8), alarm=alarm)
    assert camera.get_state() == expected


def test_dropping_frames_below_the_model_rate_is_overload(camera, caplog):
    camera.run_frames(10, analysed_rate_hz=5, dropped_per_result=4)
    assert camera.monitor.snapshot.rates.is_overloaded
    assert caplog.messages == ["gate: overloaded: analysing 5.0 of 10 frames per second"]


def test_overload_ends_when_the_rate_recovers(camera):
    camera.run_frames(6, analysed_rate_hz=5, dropped_per_result=4)
    camera.run_frames(5)
    assert not camera.monitor.snapshot.rates.is_overloaded


def test_low_frame_rate_is_logged_once_without_overload(camera, caplog):
    camera.run_frames(10, analysed_rate_hz=5)
    assert not camera.monitor.snapshot.rates.is_overloaded
    assert caplog.text.count("sends only 5.0 frames per second") == 1


@pytest.mark.parametrize(
    ("rates", "expected_reason"),
    [
        ({"analysed_rate_hz": 3, "dropped_per_result": 7}, "overloaded: analysing 3.0 of 10"),
        ({"analysed_rate_hz": 1, "skipped_per_result": 24}, "overloaded: analysing 1.0 of 10"),
        ({"analysed_rate_hz": 2}, "sends only 2.0 frames"),
        ({"analysed_rate_hz": 2, "alarm": True}, "sends only 2.0 frames"),
    ],
)
def test_rarely_analysed_camera_is_degraded(camera, rates, expected_reason):
    camera.run_frames(6, **rates)
    state, reason = camera.get_state()
    assert state == "degraded"
    assert reason.startswith(expected_reason)


def test_camera_at_four_frames_a_second_is_online(camera):
    camera.run_frames(10, analysed_rate_hz=4)
    assert camera.get_state() == ("online", "")


def test_very_slow_camera_stays_degraded_between_its_frames(camera, clock):
    camera.run_frames(15, analysed_rate_hz=0.2)
    clock.advance(4.9)
    assert camera.get_state()[0] == "degraded"
    clock.advance(11)
    assert camera.get_state()[0] == "offline"


def test_degraded_camera_recovers_only_after_several_normal_windows(camera):
    camera.run_frames(6, analysed_rate_hz=2)
    camera.run_frames(4)
    assert camera.get_state()[0] == "degraded"
    camera.run_frames(5)
    assert camera.get_state() == ("online", "")


def test_one_stall_does_not_degrade_a_camera(camera, clock):
    camera.run_frames(3)
    clock.advance(8)
    camera.run_frames(3)
    assert camera.get_state() == ("online", "")


def test_history_keeps_about_a_minute(camera):
    camera.is_live = False
    camera.run_frames(80, analysed_rate_hz=5)
    history = camera.monitor.history
    assert 60 <= history[-1].time_s - history[0].time_s <= 67


def test_verifier_fault_is_reported_for_a_minute(camera, clock):
    result = make_result(0)
    verification = Verification(0, 0.9, (0, 0, 9, 9), fault="the verifier failed")
    camera.monitor.add_result(replace(result, observation=replace(result.observation, verification=verification)))
    faults = []
    for delay_s in (59, 2):
        clock.advance(delay_s)
        camera.run_frames(0.1)
        faults.append(camera.monitor.snapshot.verifier_fault)
    assert faults == ["the verifier failed", ""]


def test_source_that_repeats_each_frame_is_degraded(camera, clock):
    for index in range(16):
        clock.advance(0.5)
        camera.stats = replace(camera.stats, frame_count=12 * index)
        result = make_result(index / 2)
        camera.monitor.add_result(replace(result, observation=replace(result.observation, low_rate_s=0.5)))
    state, reason = camera.get_state()
    assert (state, reason.partition(",")[0]) == ("degraded", "sends only 2.0 frames per second")
