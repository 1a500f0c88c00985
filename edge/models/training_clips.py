"""The fingerprints of the clips that a model was trained or tuned on, so that evaluation can exclude them."""

from pathlib import Path

from edge.utils.filesystem import compute_sha256

TRAINING_CLIPS_FILENAME = "seen-clips.txt"
FINGERPRINT_LENGTH = 16


def compute_clip_fingerprint(path: Path) -> str:
    """Return the start of the SHA-256 digest of the clip at `path`."""
    return compute_sha256(path)[:FINGERPRINT_LENGTH]


def read_training_fingerprints(model_directory: Path) -> set[str]:
    """Return the fingerprints listed in `model_directory`; none if it has no list."""
    path = model_directory / TRAINING_CLIPS_FILENAME
    return set(path.read_text().split()) if path.exists() else set()


def write_training_fingerprints(model_directory: Path, fingerprints: set[str]) -> None:
    """Write `fingerprints` to `model_directory`, one per line."""
    (model_directory / TRAINING_CLIPS_FILENAME).write_text("".join(f"{line}\n" for line in sorted(fingerprints)))
