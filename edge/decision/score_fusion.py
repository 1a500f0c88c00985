"""Combines the score of stage 2 with the latest verification into the reported score."""

from edge.config.pipeline import VerificationConfig
from edge.core.verification import Verification

UNVERIFIED_FACTOR = 0.1
"""Scales the score of a frame that is not a verified candidate, as most such frames are normal."""


class ScoreFuser:
    """Holds the verification that applies to the present frame of one stream."""

    def __init__(self, config: VerificationConfig) -> None:
        self.verification: Verification | None = None
        self.is_candidate = False
        self._config = config

    def fuse_score(self, stage2_score: float, verification: Verification | None, has_open_event: bool) -> float:
        """Return the score of a frame that has `stage2_score`, and at which `verification` arrives.

        A verification holds until the next one, or until the candidate ends. During an event, the one that confirmed
        it holds, so the event lasts for as long as stage 2 proposes it.
        """
        config = self._config
        self.is_candidate = is_candidate = stage2_score > config.candidate_threshold
        if verification and not has_open_event:
            self.verification = verification
            # It counts even if the candidate has ended meanwhile: a single blow is brief.
            return config.compute_score(max(stage2_score, verification.candidate_score), verification.logit)
        if not (is_candidate or has_open_event):
            self.verification = None
        held = self.verification
        if not (is_candidate and held):
            return UNVERIFIED_FACTOR * stage2_score
        if held.logit is None:
            return stage2_score
        return config.compute_score(max(stage2_score, held.candidate_score), held.logit)
