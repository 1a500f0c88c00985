from edge.decision.fight_box import FightTrack


def compute_event_box(boxes):
    track = FightTrack()
    for box in boxes:
        track.add_box(box)
    return track.compute_box()


def test_event_box_covers_a_fight_that_moves():
    assert compute_event_box((left, 50, left + 100, 200) for left in range(0, 101, 10)) == (10, 50, 190, 200)


def test_event_box_ignores_frames_that_boxed_something_else():
    assert compute_event_box([(0, 0, 50, 90)] * 6 + [(300, 0, 350, 90)] * 4) == (0, 0, 50, 90)


def test_event_box_of_one_empty_box_is_that_box():
    assert compute_event_box([(0, 0, 0, 0)]) == (0, 0, 0, 0)
