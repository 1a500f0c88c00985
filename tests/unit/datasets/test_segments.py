from contextlib import closing

import numpy as np
import pytest

from edge.datasets.clips import read_clips
from edge.errors import UsageError
from edge.video.file import FileSource
from edge.video.frame import FrameScaler
from edge.video.writer import VideoWriter

SIZE_WH = (32, 32)
LEVEL_PER_S = 3


@pytest.fixture(scope="module")
def read_rows(tmp_path_factory):
    """Reads CSV rows about `ramp.mp4`: 80 s at 2 frames per second, whose gray level is proportional to the time."""
    directory = tmp_path_factory.mktemp("segments")
    with closing(VideoWriter(directory / "ramp.mp4", SIZE_WH, rate_hz=2, crf=1)) as writer:
        for time_s in np.arange(0, 80, 0.5):
            writer.write_image(np.full((*SIZE_WH, 3), LEVEL_PER_S * time_s, np.uint8), time_s)
    (directory / "corrupt.mp4").write_text("not a video")

    def read(*rows):
        (directory / "clips.csv").write_text("\n".join(["path;label;start_s;end_s", *rows]))
        return read_clips(directory / "clips.csv")

    return read


@pytest.mark.parametrize(
    ("cells", "start_s", "end_s"),
    [("2;5.0E+00", 2, 5), ("2,5;5.5 s", 2.5, 5.5), ("1:05;00:01:10.0", 65, 70), (";3", 0, 3), ("75;", 75, 79.5)],
)
def test_clip_holds_only_the_frames_of_its_time_range(read_rows, cells, start_s, end_s):
    (clip,) = read_rows(f"ramp.mp4;fight;{cells}")
    with FileSource(clip.path) as source:
        frames = list(source)
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(0, end_s - start_s + 0.1, 0.5))
    assert FrameScaler().to_gray(frames[0], SIZE_WH).mean() / LEVEL_PER_S == pytest.approx(start_s, abs=1)


def test_ranges_of_one_video_share_a_fold(read_rows):
    fight, normal = read_rows("ramp.mp4;fight;2;5", "ramp.mp4;normal;10;12")
    assert fight.path != normal.path
    assert (fight.listed_path, fight.fold) == (normal.listed_path, normal.fold)


@pytest.mark.parametrize("cells", [";", "0;80", "0;80.5"])
def test_whole_video_is_not_encoded_again(read_rows, cells):
    assert read_rows(f"ramp.mp4;fight;{cells}")[0].path.name == "ramp.mp4"


@pytest.mark.parametrize("cells", ["50;125", "2000;5000"])
def test_range_outside_the_video_is_rejected(read_rows, cells):
    with pytest.raises(UsageError, match=r"line 2: the time range is outside ramp\.mp4"):
        read_rows(f"ramp.mp4;fight;{cells}")


def test_range_of_corrupt_video_is_skipped_with_a_warning(read_rows, caplog):
    assert len(read_rows("corrupt.mp4;fight;1;2", "ramp.mp4;fight;2;5")) == 1
    assert "line 2: skipped" in caplog.text
