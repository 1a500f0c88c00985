"""Everything that a camera remembers between the frames of one stream session."""

import math

from edge.core.detections import Detections
from edge.core.types import Points
from edge.decision.engine import Decision, DecisionEngine
from edge.detection.detector import SubmitInput
from edge.detection.frame_detector import FrameDetector
from edge.models.manifest import Manifest
from edge.pipeline.stream_verifier import StreamVerifier
from edge.preprocessing.flow import NetworkFlow
from edge.verification.verifier import SubmitWindow


class StreamState:
    """`Camera.end` replaces this object, so that nothing carries over into the next session.

    On a file, `submit_frame` runs on a prefetch thread. It shares no mutable state with `collect_result`.
    """

    def __init__(
        self,
        camera_name: str,
        manifest: Manifest,
        submit_spatial: SubmitInput,
        submit_temporal: SubmitInput,
        flow: NetworkFlow | None,
        submit_window: SubmitWindow | None,
        start_s: float = -math.inf,
    ) -> None:
        # Modified by `Camera.feed` and `Camera.submit_frame`.
        self.last_fed_s = -math.inf
        self.fed_gap_count = 0
        self.has_logged_low_rate = False
        self.privacy_masks: tuple[Points, ...] = ()
        self.detector = FrameDetector(manifest, submit_spatial, submit_temporal, flow, start_s)
        # Modified by `Camera.collect_result`.
        self.verifier = StreamVerifier(manifest, submit_window) if submit_window else None
        self.engine = DecisionEngine(manifest, camera_name)
        self.last_analysed_s = -math.inf
        self.detections = Detections.empty(len(manifest.classes))
        self.decision = Decision()
