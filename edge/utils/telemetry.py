"""Telemetry opt-out for the dependencies."""

import os
import sys


def disable_telemetry() -> None:
    """Disable every dependency's usage reporting. Each reads its setting on import, so call this first."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["YOLO_OFFLINE"] = "true"
    os.environ["YOLO_AUTOINSTALL"] = "false"
    # OpenVINO has no such variable. It falls back to a no-op stub if this module cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
