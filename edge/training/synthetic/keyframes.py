"""Keyframe interpolation."""

from bisect import bisect_right
from dataclasses import dataclass, field

from edge.training.synthetic.projection import Float64Array


def smoothstep(x: float) -> float:
    """Return the cubic that rises from 0 at `x` <= 0 to 1 at `x` >= 1, with zero slope at both ends."""
    x = min(max(x, 0.0), 1.0)
    return x * x * (3 - 2 * x)


@dataclass
class PoseTrack:
    """Two or more key poses at increasing times."""

    times_s: list[float] = field(default_factory=list)
    poses: list[Float64Array] = field(default_factory=list)

    def add_keyframe(self, time_s: float, pose: Float64Array) -> None:
        """Append `pose` at `time_s`, which must be later than the last keyframe."""
        self.times_s.append(time_s)
        self.poses.append(pose)

    def find_interval(self, time_s: float) -> tuple[int, float]:
        """Return the index of the keyframe after `time_s`, and the progress from 0 to 1 from the one before it."""
        index = min(max(bisect_right(self.times_s, time_s), 1), len(self.times_s) - 1)
        progress = (time_s - self.times_s[index - 1]) / (self.times_s[index] - self.times_s[index - 1])
        return index, min(max(progress, 0), 1)

    def interpolate_pose(self, time_s: float) -> Float64Array:
        """Return the eased pose at `time_s`. It is constant before the first keyframe and after the last."""
        index, progress = self.find_interval(time_s)
        return self.poses[index - 1] + smoothstep(progress) * (self.poses[index] - self.poses[index - 1])
