"""Checks the board, its software, device permissions and disk space."""

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2

from edge.diagnostics.result import CheckResult
from edge.utils import jetson
from edge.utils.cache import get_cache_root
from edge.utils.concurrency import get_cpu_count

MIN_FREE_BYTES = 1e9
MIN_JETSON_LINUX_RELEASE = (36, 4)
"""That of JetPack 6.1."""
GPU_DEVICE_GROUPS = {"dev/nvmap": "video", "dev/dri/renderD*": "render"}
"""Glob patterns of the device files that CUDA opens, with the group that owns each."""


def check_system(storage_directory: Path | None) -> Iterator[CheckResult]:
    """Yield the result of each system check. `storage_directory` is None if no events are stored."""
    board = jetson.Board.detect()
    model = board.model if board.is_jetson else f"{platform.machine()}, not a Jetson"
    yield CheckResult("Board", f"{model}; {get_cpu_count()} cores, Python {platform.python_version()}")
    if board.is_jetson:
        yield _check_jetpack(board)
        yield _check_power_mode()
        yield _check_gpu_permissions()
    yield _check_opencv(board.is_jetson)
    yield _check_disk("Cache", get_cache_root())
    if storage_directory:
        yield _check_disk("Storage", storage_directory)


def _check_jetpack(board: jetson.Board) -> CheckResult:
    detail = f"{board.jetpack or 'unknown'} (Jetson Linux {board.release or 'unknown'})"
    if board.release and tuple(map(int, board.release.split("."))) < MIN_JETSON_LINUX_RELEASE:
        return CheckResult("JetPack", detail, "problem", "flash JetPack 6.1 or later")
    return CheckResult("JetPack", detail)


def _check_power_mode() -> CheckResult:
    mode = jetson.read_power_mode()
    if mode and mode.startswith("MAXN"):
        return CheckResult("Power mode", mode)
    remedy = "if cameras drop frames, select a MAXN mode from /etc/nvpmodel.conf with: sudo nvpmodel -m ID"
    return CheckResult("Power mode", mode or "unknown", "warning", remedy)


def _check_gpu_permissions() -> CheckResult:
    denied_devices = {
        f"/{path.relative_to(jetson.ROOT)}": group
        for pattern, group in GPU_DEVICE_GROUPS.items()
        for path in jetson.ROOT.glob(pattern)
        if not os.access(path, os.R_OK | os.W_OK)
    }
    if not denied_devices:
        return CheckResult("Permissions", "this user may open the GPU")
    remedy = f"sudo usermod -aG {','.join(sorted(set(denied_devices.values())))} $USER, and log in again"
    return CheckResult("Permissions", f"no access to {', '.join(denied_devices)}", "problem", remedy)


def _check_opencv(is_jetson: bool) -> CheckResult:
    directory = Path(cv2.__file__).parent
    is_from_pip = any(directory.parent.glob("opencv_*python*.dist-info"))
    detail = f"{cv2.__version__} from {'pip' if is_from_pip else 'the system'}, in {directory}"
    if is_jetson and is_from_pip:
        command = f"{sys.executable} -m pip uninstall opencv-python opencv-python-headless"
        return CheckResult("OpenCV", detail, "warning", f"it shadows JetPack's OpenCV; run: {command}")
    return CheckResult("OpenCV", detail)


def _check_disk(subject: str, directory: Path) -> CheckResult:
    """`directory` need not exist yet; its nearest existing ancestor is checked."""
    existing = next(path for path in (directory.absolute(), *directory.absolute().parents) if os.path.exists(path))
    if not os.access(existing, os.W_OK | os.X_OK):
        return CheckResult(subject, f"{existing} is not writable", "problem", "run as its owner, or change its owner")
    free_bytes = shutil.disk_usage(existing).free
    detail = f"{free_bytes / 1e9:.1f} GB free at {directory}"
    if free_bytes < MIN_FREE_BYTES:
        return CheckResult(subject, detail, "problem", "free 1 GB or more")
    return CheckResult(subject, detail)
