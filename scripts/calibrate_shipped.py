#!/usr/bin/env python3
"""Recalibrates the shipped models' INT8 scales on calibration/clips.txt, and stores their reference outputs.

usage: calibrate_shipped.py FOOTAGE_DIRECTORY
"""

import sys
from pathlib import Path

from edge.models.bundle import Bundle, list_shipped_models
from edge.models.manifest import DETECTOR_ROLES
from edge.pipeline.artifacts import write_bundle_artifacts
from edge.utils.progress import create_null_progress

CLIP_LIST_PATH = Path(__file__).parents[1] / "calibration/clips.txt"


def main(footage_directory: Path) -> None:
    clip_paths = [footage_directory / name for name in CLIP_LIST_PATH.read_text().splitlines()]
    for bundle in map(Bundle.open, list_shipped_models()):
        # Existing scales would be lower bounds for the new ones.
        for role in DETECTOR_ROLES:
            bundle.get_spec(role).scales_path.unlink(missing_ok=True)
        frame_count = write_bundle_artifacts(bundle, clip_paths, create_null_progress(""))
        print(f"{bundle.name}: {frame_count} frames")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
