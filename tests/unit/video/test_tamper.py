import cv2
import numpy as np
import pytest

from edge.utils.filesystem import DEMO_CLIP
from edge.video.file import FileSource
from edge.video.frame import Frame, FrameScaler
from edge.video.tamper import TamperDetector


@pytest.fixture(scope="module")
def scene():
    with FileSource(DEMO_CLIP) as source:
        return FrameScaler().to_bgr(next(iter(source)), (320, 180))


def render_frame(view, scene, time_s):
    """Return `scene` as `view` changes it, with sensor noise and a caption."""
    levels = {"black": 8, "covered": np.linspace(90, 140, 320)[:, None], "dim": scene * 0.35}.get(view, scene)
    noise = np.random.default_rng(round(10 * time_s)).normal(0, 0 if view == "frozen" else 4, (180, 320, 1))
    image = np.broadcast_to(levels + noise, scene.shape).clip(0, 255).astype(np.uint8, order="C")
    return Frame.from_bgr(cv2.putText(image, "2027-01-04 Gate", (4, 14), 0, 0.5, (255, 255, 255)), time_s)


def run_detector(view, scene):
    detector = TamperDetector()
    for time_s in range(50):
        detector.update(render_frame(view, scene, time_s))
    return detector


@pytest.mark.parametrize("view", ["static", "dim"])
def test_detector_accepts_a_usable_view(view, scene):
    assert run_detector(view, scene).condition is None


@pytest.mark.parametrize("view", ["black", "covered", "frozen"])
def test_detector_reports_an_unusable_view_until_it_recovers(view, scene):
    detector = run_detector(view, scene)
    assert detector.condition == view
    detector.update(render_frame("static", scene, 51))
    assert detector.condition is None
