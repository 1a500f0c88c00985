"""Reports the clips that edge-eval cannot read."""

from edge.cli.console import print_stderr, print_stdout
from edge.datasets.clips import Clip
from edge.errors import SourceError
from edge.outputs.json_lines import format_json_line
from edge.outputs.reports import SourceFailure


class UnreadableClips:
    """Prints and counts failures. With `as_json`, each is also an `error` record."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._clip_count = 0

    def report_clip(self, clip: Clip, reason: str) -> None:
        """A `FailureCallback` that prints `clip` and `reason`."""
        self._clip_count += 1
        print_stderr(f"error: {clip.listed_path}: {reason}")
        if self._as_json:
            print_stdout(format_json_line(SourceFailure(str(clip.listed_path), reason)))

    def report_total(self) -> int:
        """Print the number of failures, if there were any, and return the command's exit status."""
        if not self._clip_count:
            return 0
        print_stderr(f"unreadable clips, which the results exclude: {self._clip_count}")
        return SourceError.exit_status
