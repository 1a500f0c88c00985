"""ONNX Runtime on the CPU."""

from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edge.errors import BundleError
from edge.inference.model_cache import get_cpu_model
from edge.inference.runner import Runner
from edge.models.spec import ModelSpec

_INPUT_DTYPES = {"tensor(uint8)": np.uint8, "tensor(float16)": np.float16, "tensor(float)": np.float32}
_LOG_LEVEL_FATAL = 4


class OnnxRuntimeRunner(Runner):
    """Precision `auto` is float32. At INT8 it runs the graph that TensorRT receives."""

    def __init__(self, spec: ModelSpec, thread_count: int) -> None:
        model = get_cpu_model(spec)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count
        options.log_severity_level = _LOG_LEVEL_FATAL
        # Spinning threads would starve decoding and optical flow.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # On x86 without VNNI, the uint8 x int8 kernels saturate. This selects exact uint8 x uint8 kernels there.
        if spec.precision == "int8":
            options.add_session_config_entry("session.x64quantprecision", "1")
        try:
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
            (session_input,) = self._session.get_inputs()
            self._input_buffer = np.empty((1, *spec.shape), _INPUT_DTYPES[session_input.type])
        except Exception:  # The errors of onnxruntime have no narrower base class.
            raise BundleError(f"{spec.path}: not an ONNX model that ONNX Runtime can load") from None
        spec.validate_input_shape([size if isinstance(size, int) else None for size in session_input.shape])
        self._feed = {session_input.name: self._input_buffer}
        precision = "fp32" if spec.precision == "auto" else spec.precision
        self.description = f"ONNX Runtime {onnxruntime.__version__} on the CPU ({precision})"

    def _run_batch(self, batch_size: int) -> NDArray[Any]:
        output: NDArray[Any] = self._session.run(None, self._feed)[0]
        return output

    def close(self) -> None:
        del self._session
