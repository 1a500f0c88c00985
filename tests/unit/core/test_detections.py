import numpy as np
import pytest

from edge.core.detections import Detections


@pytest.mark.parametrize(
    "shapes",
    [
        [(3, 4), (2, 11), (2,)],
        [(2, 5), (2, 11), (2,)],
        [(2, 4), (3, 11), (2,)],
        [(2, 4), (2,), (2,)],
        [(2, 4), (2, 11), (2, 1)],
    ],
)
def test_detections_reject_inconsistent_shapes(shapes):
    with pytest.raises(ValueError, match=r"expected \(N, 4\)"):
        Detections(*(np.zeros(shape, np.float32) for shape in shapes))


def test_detections_merge_concatenates_selected_rows():
    detections = Detections(np.arange(12.0).reshape(3, 4), np.eye(3), np.array([0.1, 0.2, 0.3]))
    merged = Detections.merge([detections[2:], Detections.empty(3), detections[detections.presence < 0.15]])
    assert merged.xyxy[:, 0].tolist() == [8, 0]
    assert merged.scores.argmax(axis=1).tolist() == [2, 0]
    assert merged.presence.tolist() == [0.3, 0.1]
