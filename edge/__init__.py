"""Real-time violence detection for fixed cameras. docs/python.md describes this interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from edge.errors import BundleError, EdgeError, SourceError, UsageError

if TYPE_CHECKING:
    from edge.core.events import Action, Event
    from edge.pipeline.camera import Camera
    from edge.pipeline.recognizer import Recognizer
    from edge.pipeline.results import Result, Summary
    from edge.video.factory import open_source

    __version__: str

__all__ = [
    "Action",
    "BundleError",
    "Camera",
    "EdgeError",
    "Event",
    "Recognizer",
    "Result",
    "SourceError",
    "Summary",
    "UsageError",
    "open_source",
]

_MODULE_BY_NAME = {
    "Action": "edge.core.events",
    "Camera": "edge.pipeline.camera",
    "Event": "edge.core.events",
    "Recognizer": "edge.pipeline.recognizer",
    "Result": "edge.pipeline.results",
    "Summary": "edge.pipeline.results",
    "open_source": "edge.video.factory",
}


def __getattr__(name: str) -> object:
    """Resolve a public name on first use, so that `--help` imports neither OpenCV nor the package metadata."""
    if name == "__version__":
        from importlib.metadata import version

        return version("edge-avd")
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'edge' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)
