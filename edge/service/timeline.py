"""The score and actions of an event over time, as stored samples."""

from collections.abc import Iterable

from edge.decision.activation import ActivationMapper
from edge.service.status import FrameSample
from edge.storage.events import ScoreSample
from edge.video.packet_buffer import MAX_CLIP_S, ONSET_S, ROLL_S


class EventTimeline:
    """Converts the frame samples that an event's clip spans, each of them once."""

    def __init__(self, onset_s: float, activation_mapper: ActivationMapper) -> None:
        """`onset_s` is the start of the event as a timestamp in the source."""
        self._onset_s = onset_s
        self._activation_mapper = activation_mapper
        self._last_offset_s = -(ROLL_S + ONSET_S)

    def convert_new_samples(self, history: Iterable[FrameSample]) -> list[ScoreSample]:
        """Return the samples of `history` that no earlier call returned, timed from the start of the event."""
        samples = []
        for frame in history:
            offset_s = round(frame.time_s - self._onset_s, 2)
            if self._last_offset_s < offset_s <= MAX_CLIP_S:
                self._last_offset_s = offset_s
                samples.append(self._convert_sample(frame, offset_s))
        return samples

    def _convert_sample(self, frame: FrameSample, offset_s: float) -> ScoreSample:
        # In ascending order, so that each action name keeps its highest activation.
        actions = sorted(self._activation_mapper.list_actions(frame.detections), key=lambda action: action.activation)
        return ScoreSample(
            offset_s,
            round(frame.score or 0, 3),
            {action.name: {"activation": round(action.activation, 2), "violent": action.violent} for action in actions},
        )
