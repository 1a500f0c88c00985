"""Equation 6 of the paper, against values computed by hand, and the reported actions."""

import pytest

from edge.config.pipeline import DecisionConfig
from edge.core.events import DEFAULT_DEGREES
from edge.decision.activation import ActivationMapper
from tests.support.factories import make_detections

BOX = (0, 0, 10, 10)


def make_mapper(**config):
    return ActivationMapper(DEFAULT_DEGREES, DecisionConfig(**config))


@pytest.mark.parametrize(
    ("action", "expected"), [("idle", -1), ("walk", -0.6), ("fight-pose", 0), ("punch", 0.6), ("melee", 1)]
)
def test_activation_maps_degrees_to_the_range_from_minus_one_to_one(action, expected):
    assert make_mapper().compute_frame_activation(make_detections((BOX, {action: 0.9}))) == pytest.approx(expected)


def test_frame_activation_is_the_highest_degree_above_the_cutoff():
    detections = make_detections((BOX, {"walk": 1.9}), (BOX, {"shove": 0.6}), (BOX, {"melee": 0.4}))
    assert make_mapper(cutoff=0.5).compute_frame_activation(detections) == pytest.approx(0.2)


def test_frame_activation_is_minus_one_without_boxes():
    assert make_mapper().compute_frame_activation(make_detections()) == -1


def test_expected_degree_is_the_score_weighted_mean_with_weak_boxes_discounted():
    # (0.2 x 2 + 0.6 x 8) / 0.8 = 6.5, and 0.1 x 10 / 0.4 = 2.5.
    detections = make_detections((BOX, {"walk": 0.2, "punch": 0.6}), (BOX, {"melee": 0.1}))
    assert make_mapper(degree="expected", cutoff=0.4).compute_activations(detections) == pytest.approx([0.3, -0.5])


def test_lone_weight_lowers_the_degree_of_a_person_without_neighbors():
    detections = make_detections(*(((left, 0, left + 20, 60), {"punch": 1}) for left in (0, 30, 200, 202)))
    # The first two boxes are neighbors. The last two show one person, whose degree is 8 x 0.5 = 4.
    assert make_mapper(lone_weight=0.5).compute_activations(detections) == pytest.approx([0.6, 0.6, -0.2, -0.2])


def test_list_actions_names_a_violent_box_by_its_top_violent_class():
    detections = make_detections((BOX, {"walk": 0.3, "punch": 0.25, "kick": 0.2, "grapple": 0.2}))
    (action,) = make_mapper(degree="expected").list_actions(detections)
    assert (action.name, action.violent) == ("punch", True)


def test_list_actions_reports_each_confident_person_once():
    detections = make_detections(
        ((0, 0, 20, 60), {"punch": 0.5}),
        ((2, 0, 22, 50), {"idle": 0.9}),
        ((100, 0, 120, 60), {"idle": 0.9}),
        ((200, 0, 220, 60), {"walk": 0.1}),
    )
    actions = make_mapper(degree="expected").list_actions(detections)
    assert [(action.name, action.box[0], action.violent) for action in actions] == [
        ("punch", 0, True),
        ("idle", 100, False),
    ]


def test_observation_holds_only_the_violent_actions():
    detections = make_detections((BOX, {"punch": 1}), ((100, 0, 120, 60), {"idle": 0.9}))
    observation = make_mapper().build_observation(3, detections)
    assert observation.activation == pytest.approx(0.6)
    assert [action.name for action in observation.violent_actions] == ["punch"]
