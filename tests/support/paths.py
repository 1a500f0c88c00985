"""Locations that the tests share."""

import sys
from pathlib import Path

PROJECT_ROOT = Path(__file__).parents[2]
DEMO_CLIP = PROJECT_ROOT / "edge" / "demo.mp4"
RESEARCH_DATA_DIRECTORY = PROJECT_ROOT.parent / "shared" / "data"
# The directory of the environment's console scripts, such as edge-run.
SCRIPTS_DIRECTORY = Path(sys.executable).parent
