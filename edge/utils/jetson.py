"""Reads a Jetson's model, JetPack version, power mode and power draw."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/")
_JETPACK_BY_LINUX_MAJOR = {32: 4, 34: 5, 35: 5, 36: 6, 38: 7, 39: 7}
_MODULE_RAILS = (
    {"VDD_IN"},
    {"VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"},
    {"VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0"},
)
"""The power rails whose sum is the module's draw: on Orin Nano and NX, on AGX Orin, and on Thor."""


@dataclass(frozen=True)
class Board:
    """The computer that this process runs on."""

    model: str
    release: str
    """The Jetson Linux release, such as 36.4.3; empty on other computers."""

    @classmethod
    def detect(cls) -> "Board":
        """Read the board's description from the system files."""
        match = re.match(r"# R(\d+) .*REVISION: ([\d.]+)", _read_system_file("etc/nv_tegra_release"))
        return cls(_read_system_file("proc/device-tree/model"), f"{match[1]}.{match[2]}" if match else "")

    @property
    def is_jetson(self) -> bool:
        return bool(self.release) or "jetson" in self.model.lower()

    @property
    def jetpack(self) -> int | None:
        """The major JetPack version, or None if it is unknown."""
        return _JETPACK_BY_LINUX_MAJOR.get(int(self.release.split(".")[0])) if self.release else None


def read_power_mode() -> str | None:
    """Return the name of the nvpmodel mode, such as 15W or MAXN_SUPER, or None if it is unknown."""
    status_match = re.match(r"pmode:(\d+)", _read_system_file("var/lib/nvpmodel/status"))
    if not status_match:
        return None
    mode_pattern = rf"< *POWER_MODEL ID={int(status_match[1])} NAME=(\S+) *>"
    mode_match = re.search(mode_pattern, _read_system_file("etc/nvpmodel.conf"))
    return mode_match[1] if mode_match else None


def read_power_watts() -> float | None:
    """Return the module's power draw in watts from its INA3221 monitors, or None if it has none."""
    rail_watts = {}
    for label_path in ROOT.glob("sys/bus/i2c/drivers/ina3221/*/hwmon/hwmon*/in[123]_label"):
        channel = label_path.name[2]
        millivolts = _read_system_file(label_path.with_name(f"in{channel}_input"))
        milliamperes = _read_system_file(label_path.with_name(f"curr{channel}_input"))
        if millivolts and milliamperes:
            rail_watts[_read_system_file(label_path)] = int(millivolts) * int(milliamperes) / 1e6
    for rails in _MODULE_RAILS:
        if rails <= rail_watts.keys():
            return sum(rail_watts[rail] for rail in rails)
    return None


def _read_system_file(path: str | Path) -> str:
    """Return the text of `path` under `ROOT`, or an empty string if it is unreadable."""
    try:
        return (ROOT / path).read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""
