"""Runs a measurement in a new process, so that its imports and memory are counted alone."""

import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

from edge.utils.telemetry import disable_telemetry

ResultT = TypeVar("ResultT")


def run_in_subprocess(function: Callable[[], ResultT]) -> ResultT:
    """Call the picklable `function` in a spawned process, and return its result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _initialize_subprocess) as executor:
        return executor.submit(function).result()


def read_peak_memory_mb() -> float:
    """Return this process's peak resident size. `ru_maxrss` is unsuitable: it starts at the parent's value."""
    peak_kib = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return peak_kib * 1024 / 1e6


def _initialize_subprocess() -> None:
    disable_telemetry()
    warnings.simplefilter("ignore")
    os.environ["YOLO_VERBOSE"] = "false"
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Standard output is reserved for the results.
