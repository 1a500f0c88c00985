"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class CheckResult:
    """What was checked, what was observed, and what to do unless `status` is ok."""

    subject: str
    detail: str
    status: Literal["ok", "warning", "problem"] = "ok"
    remedy: str = ""
