"""Equation 5 of the paper, against values computed by hand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.config.pipeline import FusionConfig
from edge.core.events import ACTION_CLASSES
from edge.detection.fusion import fuse_detections
from tests.support.factories import make_detections

BOX = (0, 0, 10, 10)
ROWS = st.lists(
    st.builds(
        lambda left, width, action, score: ((left, 0, left + width, 9), {action: score}),
        st.integers(0, 30),
        st.integers(1, 30),
        st.sampled_from(ACTION_CLASSES),
        st.floats(0, 1),
    ),
    max_size=5,
)


def get_scores(detections, action):
    return detections.scores[:, ACTION_CLASSES.index(action)].tolist()


def test_fusion_adds_temporal_score_times_iou_per_class():
    spatial = make_detections((BOX, {"punch": 0.5, "walk": 0.3}))
    temporal = make_detections(((0, 0, 10, 8), {"punch": 0.9, "kick": 0.5}), ((0, 0, 10, 5), {"melee": 1}))
    fused = fuse_detections(spatial, temporal, FusionConfig())
    for action, expected in {"punch": 1.22, "walk": 0.3, "kick": 0.4, "melee": 0}.items():
        assert get_scores(fused, action) == pytest.approx([expected])


def test_fusion_lets_boxes_above_the_iou_threshold_share_a_match():
    spatial = make_detections((BOX, {}), ((0, 0, 10, 8), {}))
    fused = fuse_detections(spatial, make_detections((BOX, {"kick": 1})), FusionConfig())
    assert get_scores(fused, "kick") == pytest.approx([1, 0.8])


def test_fusion_assigns_boxes_below_the_iou_threshold_optimally():
    # The first box has IoU 6/14 with kick and 5/15 with punch; the second, 4/16 and 0.
    # Greedy matching would pair the first box with kick.
    spatial = make_detections(((10, 0, 20, 1), {}), ((20, 0, 30, 1), {}))
    temporal = make_detections(((14, 0, 24, 1), {"kick": 1}), ((5, 0, 15, 1), {"punch": 1}))
    fused = fuse_detections(spatial, temporal, FusionConfig())
    assert get_scores(fused, "punch") == pytest.approx([1 / 3, 0])
    assert get_scores(fused, "kick") == pytest.approx([0, 0.25])


@pytest.mark.parametrize(("unmatched_weight", "expected"), [(0, []), (0.5, [0.4])])
def test_fusion_keeps_unmatched_temporal_boxes_only_with_a_weight(unmatched_weight, expected):
    temporal = make_detections((BOX, {"kick": 0.8}))
    fused = fuse_detections(make_detections(), temporal, FusionConfig(unmatched_weight=unmatched_weight))
    assert get_scores(fused, "kick") == pytest.approx(expected)


@given(ROWS, ROWS)
def test_fusion_raises_a_copy_of_the_scores_by_at_most_one(spatial_rows, temporal_rows):
    spatial = make_detections(*spatial_rows)
    original_scores = spatial.scores.copy()
    gain = fuse_detections(spatial, make_detections(*temporal_rows), FusionConfig()).scores - original_scores
    assert ((gain >= 0) & (gain <= 1 + 1e-6)).all()
    assert (spatial.scores == original_scores).all()
