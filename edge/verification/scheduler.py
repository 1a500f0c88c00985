"""Decides which frames of a candidate are verified. It is pure logic."""

import math

from edge.config.pipeline import VerificationConfig, compute_logit

MIN_CANDIDATE_S = 0.25
"""A shorter candidate is noise. This lies between two frame times, so that jitter does not change the count."""
SLOT_S = 0.9
"""At most one verification starts in each slot."""
REJECTED_SLOT_COUNT = 3
"""After a clear rejection, slots are this many times longer, so that a busy scene does not occupy the verifier."""
REJECTION_SCORE = 0.15
RISE_LOGIT = 1.0
"""A rise of stage 2 by this much since a rejection means that something new is happening."""
_SLOT_PHASE_S = 0.05


class VerificationScheduler:
    """Slots follow the frame timestamps, so the schedule does not depend on where reading began."""

    def __init__(self, config: VerificationConfig) -> None:
        self.onset_s = math.inf
        """When the present candidate began."""
        self._candidate_threshold = config.candidate_threshold
        self._last_slot: int | None = None
        self._rejected_logit = -math.inf

    def add_score(self, time_s: float, stage2_score: float) -> None:
        """Account for the frame at `time_s`. Call it for every analysed frame."""
        self.onset_s = min(self.onset_s, time_s) if stage2_score > self._candidate_threshold else math.inf

    def acquire_slot(self, time_s: float, stage2_score: float) -> bool:
        """Return whether the frame at `time_s` is due for verification, and if so, use up its slot."""
        if time_s - self.onset_s < MIN_CANDIDATE_S:
            return False
        slot = math.floor((time_s + _SLOT_PHASE_S) / SLOT_S)
        slot_count = REJECTED_SLOT_COUNT if compute_logit(stage2_score) < self._rejected_logit + RISE_LOGIT else 1
        if self._last_slot is not None and slot // slot_count == self._last_slot // slot_count:
            return False
        self._last_slot = slot
        return True

    def add_result(self, stage2_score: float, fused_score: float) -> None:
        """Account for the `fused_score` of the last verification, whose candidate had `stage2_score`."""
        self._rejected_logit = compute_logit(stage2_score) if fused_score < REJECTION_SCORE else -math.inf
