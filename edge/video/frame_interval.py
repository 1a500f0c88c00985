"""Estimation of a stream's frame interval from timestamps that may come in bursts."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median_high

MAX_BURST_STEP_S = 0.015
"""A smaller step between timestamps may be part of a burst. Video of up to 60 frames a second has none."""
MIN_MEASURED_S = 0.5
"""Steps that are all small are a high frame rate, and not one burst, if they add up to this."""
MAX_BURST_S = 6.0
"""The longest stretch of video that one burst may hold."""
MAX_JITTER_S = 0.25
"""A larger step back is an outlier or a clock jump."""
MAX_OUTLIER_COUNT = 8
"""The longest run of timestamps that is an outlier, and not two clock jumps."""
MAX_EXCESS_FRAMES = 1.5
MAX_EXCESS_RATIO = 0.3
"""A period that is further than both of these from the median rate has lost frames, or contains a clock jump."""
MAX_PERIOD_WEIGHT = 8
"""A burst outweighs a single frame in the median, but two merged bursts do not outweigh one."""

_Period = tuple[float, int]
"""The duration and the frame count of one burst with its gap, or of one ordinary frame."""


def is_reversal(step_s: float, other_step_s: float) -> bool:
    """Return whether `other_step_s` mostly cancels `step_s`, as the steps into and out of an outlier do."""
    return abs(step_s + other_step_s) < abs(step_s) / 2


def compute_steps(timestamps_s: Iterable[float]) -> list[float]:
    """Return the differences of `timestamps_s`, without the effect of outliers and clock jumps."""
    steps_s = [later - earlier for earlier, later in pairwise(timestamps_s)]
    for index, step_s in enumerate(steps_s):
        if step_s < -MAX_JITTER_S:
            neighbours = range(max(0, index - MAX_OUTLIER_COUNT), min(len(steps_s), index + MAX_OUTLIER_COUNT + 1))
            partner_index = min(neighbours, key=lambda other_index: abs(steps_s[other_index] + step_s))
            if is_reversal(step_s, steps_s[partner_index]):
                # The outlier's steps conserve their sum, and at most one of them is a gap.
                first_index, last_index = sorted((index, partner_index))
                sum_s = step_s + steps_s[partner_index]
                steps_s[first_index] = min(sum_s / 2, MAX_BURST_STEP_S / 2)
                steps_s[last_index] = sum_s - steps_s[first_index]
    valid_steps_s: list[float] = []
    for step_s in steps_s:
        # A jump is replaced with the previous step, so that a burst keeps its frame count.
        valid_steps_s += [step_s] if -MAX_JITTER_S < step_s < MAX_BURST_S else valid_steps_s[-1:]
    return valid_steps_s


def estimate_frame_interval(steps_s: Sequence[float]) -> float | None:
    """Return the mean time between captures, or None if `steps_s`, the differences of the timestamps, are too few.

    A burst's frames belong to the gap after it if they are stamped early, and to the gap before it if they are stamped
    on arrival. The reading that gives the steadier frame rate is used.
    """
    early_periods = _group_periods(steps_s)
    late_periods = _group_periods(steps_s[::-1])[1:]  # The newest burst may be incomplete.
    if not early_periods:
        return sum(steps_s) / len(steps_s) if sum(steps_s) >= MIN_MEASURED_S else None
    fits = [_fit_interval(periods) for periods in (early_periods, late_periods) if len(periods) > 1]
    return (min(fits) if fits else _fit_interval(early_periods))[1]


def _group_periods(steps_s: Sequence[float]) -> list[_Period]:
    """Group each step of at least `MAX_BURST_STEP_S` with the smaller steps before it."""
    periods = []
    duration_s = 0.0
    frame_count = 0
    for step_s in steps_s:
        duration_s += step_s
        frame_count += 1
        if min(step_s, duration_s) >= MAX_BURST_STEP_S:
            periods.append((duration_s, frame_count))
            duration_s = 0.0
            frame_count = 0
    return periods


def _fit_interval(periods: Sequence[_Period]) -> tuple[float, float]:
    """Return the mean deviation per frame from a constant interval, and that interval."""
    median_s = median_high(
        duration_s / count for duration_s, count in periods for _ in range(min(count, MAX_PERIOD_WEIGHT))
    )
    complete_periods = [
        (duration_s, count)
        for duration_s, count in periods
        if abs(duration_s / median_s - count) <= max(MAX_EXCESS_FRAMES, MAX_EXCESS_RATIO * duration_s / median_s)
    ]
    interval_s = sum(duration_s for duration_s, _ in complete_periods) / sum(count for _, count in complete_periods)
    deviation_s = sum(abs(duration_s - count * interval_s) for duration_s, count in periods)
    return deviation_s / sum(count for _, count in periods), interval_s
