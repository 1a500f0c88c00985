"""The stored INT8 scale table of a network (`*.int8.yaml`)."""

from typing import Literal

from pydantic import PositiveFloat

from edge.config.loader import StrictModel, load_yaml
from edge.errors import BundleError
from edge.models.spec import ModelSpec
from edge.utils.filesystem import compute_sha256

INT8_MAX = 127

Int8Scheme = Literal["signed", "unsigned", "reduced_range"]
"""How convolutions are quantized. All schemes use the same scale table.

- `signed`: int8 activations and weights, the only scheme that TensorRT accepts.
- `unsigned`: uint8 for non-negative activations, which is fastest on an x86 CPU with VNNI.
- `reduced_range`: as `signed`, with 7-bit weights. Without VNNI, x86 kernels add pairs of uint8 x int8 products
  in a saturating 16-bit integer: 2 x 255 x 127 exceeds 32767, and 2 x 255 x 63 does not.
"""


class ScaleTable(StrictModel):
    """Calibration result. The field names are the file format."""

    version: Literal[1]
    sha256: str
    """Checksum of the calibrated network."""
    frames: int
    """Number of calibration frames."""
    layers: tuple[tuple[str, PositiveFloat], ...]
    """Name and input quantization scale of each convolution that runs in INT8."""

    @property
    def scales(self) -> dict[str, float]:
        """Input scale by layer name."""
        return dict(self.layers)


def find_scale_table(spec: ModelSpec) -> ScaleTable | None:
    """Return the scale table of `spec`, or None if it is missing or was calibrated on a different network."""
    if not spec.scales_path.exists():
        return None
    table = load_yaml(spec.scales_path, ScaleTable, BundleError)
    return table if table.sha256 == compute_sha256(spec.path) else None


def load_scale_table(spec: ModelSpec) -> ScaleTable:
    """Return the scale table of `spec`, or raise BundleError if there is no matching one."""
    table = find_scale_table(spec)
    if table is None:
        raise BundleError(
            f"{spec.path} has no INT8 scales; create them with: edge-build --calibrate FOOTAGE --out DIRECTORY"
        )
    return table
