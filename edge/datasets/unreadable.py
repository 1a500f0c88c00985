"""Lets a job over many clips continue after one that cannot be read."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from edge.datasets.clips import Clip
from edge.errors import SourceError
from edge.utils.progress import ProgressCallback

ResultT = TypeVar("ResultT")
FailureCallback = Callable[[Clip, str], None]
"""Receives a clip that cannot be read, and the reason."""


def map_readable_clips(
    process_clip: Callable[[Clip], ResultT],
    clips: Sequence[Clip],
    progress: ProgressCallback,
    on_failure: FailureCallback | None,
) -> list[ResultT]:
    """Return the result of `process_clip` for each of `clips` that can be read, and pass the others to `on_failure`.

    Raises:
        SourceError: No clip can be read, or one cannot and `on_failure` is None.
    """
    results = []
    for done_count, clip in enumerate(clips, 1):
        try:
            results.append(process_clip(clip))
        except (SourceError, OSError) as error:
            is_other_file = isinstance(error, OSError) and str(error.filename) != str(clip.path)
            if on_failure is None or is_other_file:
                raise
            reason = error.strerror if isinstance(error, OSError) else error
            on_failure(clip, str(reason).removeprefix(f"{clip.path}: "))
        progress(done_count, len(clips), clip.path.name)
    if clips and not results:
        raise SourceError("none of the selected clips can be read")
    return results
