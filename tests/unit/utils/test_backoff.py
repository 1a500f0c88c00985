from edge.utils.backoff import Backoff


def test_backoff_doubles_up_to_maximum():
    backoff = Backoff(initial_s=0.5, max_s=3)
    assert [backoff.next_delay() for _ in range(5)] == [0.5, 1, 2, 3, 3]


def test_backoff_reset_restores_initial_delay():
    backoff = Backoff(initial_s=0.5, max_s=3)
    backoff.increase()
    backoff.reset()
    assert backoff.delay_s == 0.5
