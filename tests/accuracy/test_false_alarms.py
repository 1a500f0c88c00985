"""Camera artifacts and harmless activity must raise no event."""

from contextlib import closing

import numpy as np
import pytest

from edge.training.synthetic.random_scenes import create_workout_scene
from edge.video.file import FileSource
from edge.video.writer import VideoWriter
from tests.support.factories import analyse_source
from tests.support.processes import run_ffmpeg

DISTURBANCE_FILTERS = {
    "flicker": "eq=brightness='0.25*sin(n*2.1)':contrast='1+0.3*sin(n*1.3)':eval=frame",
    "infrared": "hue=s='lt(t,1)',eq=brightness='if(lt(t,1),0,if(lt(t,1.15),0.7,-0.45*max(0,2.15-t)))':eval=frame",
    "shake": "crop=iw*0.92:ih*0.92:iw*0.04*(1+sin(n*1.7)*0.6):ih*0.04*(1+sin(n*2.3)*0.9),rotate=0.012*sin(n*1.1)",
    "night": "lutyuv=y=16+val*0.15:u=128:v=128,noise=c0s=30:c0f=t",
    "black": "lutyuv=y=20:u=128:v=128,noise=c0s=20:c0f=t",
    "cuts": "hflip=enable='lt(mod(t,1.4),0.7)',vflip=enable='gt(t,2)'",
}
TS_PACKET_BYTES = 188


@pytest.fixture(scope="module", params=["rendered", "real"])
def normal_clip(request, calm_clip, tmp_path_factory):
    """People who walk and stand. The real clip is from the validation fold."""
    if request.param == "rendered":
        return calm_clip
    path = request.getfixturevalue("research_data") / "ordinary/normal/caviar-001.mp4"
    return run_ffmpeg("-t", 5, "-i", path, "-crf", 16, tmp_path_factory.mktemp("real") / "normal.mp4")


def assert_no_event(recognizer, path):
    """Assert that `path` gets a score but no event, and return its summary."""
    summary, events = analyse_source(recognizer, path)
    assert (summary.decided, events) == (True, [])
    return summary


@pytest.mark.parametrize("disturbance", DISTURBANCE_FILTERS)
def test_camera_disturbance_raises_no_event(recognizer, normal_clip, tmp_path, disturbance):
    video_filter = DISTURBANCE_FILTERS[disturbance]
    path = run_ffmpeg("-i", normal_clip, "-vf", video_filter, "-preset", "ultrafast", tmp_path / "disturbed.mp4")
    assert_no_event(recognizer, path)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_packet_loss_raises_no_event(recognizer, normal_clip, tmp_path, codec):
    encoder_options = "-c:v", codec, "-x265-params", "log-level=none", "-g", 20, "-crf", 18, "-preset", "veryfast"
    path = run_ffmpeg("-i", normal_clip, *encoder_options, tmp_path / "lossy.ts")
    packets = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, TS_PACKET_BYTES)
    is_kept = np.random.default_rng(0).random(len(packets)) > 0.02
    is_kept[3 : len(packets) // 10] = False  # the stream also starts between keyframes
    path.write_bytes(packets[is_kept].tobytes())
    assert assert_no_event(recognizer, path).damaged


def test_resolution_change_raises_no_event(recognizer, normal_clip, tmp_path):
    parts = [
        run_ffmpeg("-i", normal_clip, "-s", size, "-aspect", "16:9", "-preset", "ultrafast", tmp_path / f"{size}.ts")
        for size in ("640x480", "1280x720")
    ]
    path = tmp_path / "joined.ts"
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    with FileSource(path) as source:
        assert len({frame.fit_size((320, 192)) for frame in source}) == 1, "the display aspect ratio changed"
    with FileSource(normal_clip) as source:
        part_frame_count = sum(1 for _ in source)
    assert assert_no_event(recognizer, path).frames >= 2 * part_frame_count - 1


@pytest.mark.parametrize("workout", ["boxing", "dancing", "jumping-jacks"])
@pytest.mark.parametrize("seed", [1000, 1001, 1002])
def test_workout_raises_no_event(recognizer, tmp_path, workout, seed):
    scene = create_workout_scene(np.random.default_rng(seed), workout, size_wh=(640, 360), duration_s=4)
    path = tmp_path / "workout.mp4"
    with closing(VideoWriter(path, (640, 360), 10)) as writer:
        for index in range(40):
            writer.write_image(scene.render_frame(index / 10).image_bgr, index / 10)
    assert_no_event(recognizer, path)
