"""The pixel aspect ratio of recordings that are stored at half their width without saying so."""

from edge.core.types import Size

_HALF_WIDTH_SIZES = {
    16 / 9: [(640, 720), (944, 1080), (960, 1080), (960, 1088), (1280, 1440), (1344, 1520), (1440, 1620), (1920, 2160)],
    4 / 3: [(352, 480), (360, 480), (352, 576), (360, 576), (1024, 1536), (1280, 1944), (1296, 1944)],
}
"""By display aspect ratio: the "N" or "Lite" modes of analogue HD recorders, and half D1."""
_HALF_HEIGHT_SIZES = [(704, 240), (720, 240), (704, 288), (720, 288)]
"""2CIF, which is one field of a 4:3 picture."""
_DISPLAY_ASPECTS = {
    **{size_wh: ratio for ratio, sizes in _HALF_WIDTH_SIZES.items() for size_wh in sizes},
    **dict.fromkeys(_HALF_HEIGHT_SIZES, 4 / 3),
}


def resolve_pixel_aspect(
    size_wh: Size, tagged_pixel_aspect: float, quarter_turns: int, aspect_ratio: float | None
) -> float:
    """Return the width over the height of a stored pixel.

    Args:
        size_wh: The stored size.
        tagged_pixel_aspect: The stream's own value, or 0 if it has none.
        quarter_turns: The turns that make the frame upright.
        aspect_ratio: The configured width over height of the upright picture, which overrides the tag.
    """
    width, height = size_wh
    if aspect_ratio:
        return (1 / aspect_ratio if quarter_turns % 2 else aspect_ratio) * height / width
    if not tagged_pixel_aspect and size_wh in _DISPLAY_ASPECTS:
        return _DISPLAY_ASPECTS[size_wh] * height / width
    return tagged_pixel_aspect or 1.0
