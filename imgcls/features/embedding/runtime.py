"""Running ONNX graphs. No other module imports ONNX Runtime."""

import os
from pathlib import Path
from typing import Any


def open_session(file: Path) -> Any:
    """A session that works on its caller's thread alone, and that many threads may call at once."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and starts as the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # some Windows builds ignore the variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # failures are raised, and need not be printed too
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
