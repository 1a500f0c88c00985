import pytest

from edge.config.loader import validate_model
from edge.config.site import SourceSettings
from edge.errors import UsageError
from edge.video.aspect import resolve_pixel_aspect


@pytest.mark.parametrize(
    ("size_wh", "tagged_pixel_aspect", "quarter_turns", "aspect_ratio", "expected"),
    [
        pytest.param((960, 1080), 0, 0, None, 2, id="1080N"),
        pytest.param((1296, 1944), 0, 0, None, 2, id="5M-N"),
        pytest.param((960, 1080), 1, 0, None, 1, id="tagged-square"),
        pytest.param((1080, 1920), 0, 0, None, 1, id="portrait"),
        pytest.param((320, 360), 1, 0, 16 / 9, 2, id="configured"),
        pytest.param((360, 320), 0, 1, 16 / 9, 0.5, id="configured-and-rotated"),
    ],
)
def test_pixel_aspect_is_resolved(size_wh, tagged_pixel_aspect, quarter_turns, aspect_ratio, expected):
    assert resolve_pixel_aspect(size_wh, tagged_pixel_aspect, quarter_turns, aspect_ratio) == pytest.approx(expected)


@pytest.mark.parametrize("text", ["16:9", "16/9", "16 x 9", "1920X1080", "1.778", "1,778:1"])
def test_aspect_ratio_accepts_the_usual_notations(text):
    assert SourceSettings(aspect_ratio=text).aspect_ratio == pytest.approx(16 / 9, abs=0.001)


def test_negative_rotation_is_counter_clockwise():
    assert SourceSettings(rotation_degrees="-90").rotation_degrees == 270


@pytest.mark.parametrize(
    ("key", "text"),
    [("aspect_ratio", "wide"), ("aspect_ratio", "16:0"), ("rotation_degrees", "45"), ("frame_rate", "0")],
)
def test_invalid_source_setting_is_named(key, text):
    with pytest.raises(UsageError, match=key):
        validate_model({key: text}, SourceSettings, "camera")
