import av
import numpy as np

from tests.support.processes import parse_json_lines, run_command


def test_run_with_show_motion_saves_flow_and_silhouette_panels(fight_clip, tmp_path):
    result = run_command("edge-run", "--camera", fight_clip, "--save", tmp_path / "out.mp4", "--show-motion", "--json")
    assert parse_json_lines(result)[-1]["events"] == 1
    with av.open(str(tmp_path / "out.mp4")) as container:
        image = list(container.decode(video=0))[70].to_ndarray(format="bgr24")
    for panel in (image[25:175, 645:], image[205:355, 645:]):
        assert panel.shape[1] == 315
        assert np.median(panel) > 230  # Static pixels are white.
        assert (np.ptp(panel, axis=2) > 60).sum() > 100  # Moving pixels are colored.
