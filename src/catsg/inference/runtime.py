"""ONNX Runtime, set up for sharing a few cores with the video decoder."""

import onnxruntime


def open_network(onnx: bytes, threads: int = 1, gpu: bool = False) -> onnxruntime.InferenceSession:
    """With `gpu`, CUDA is used if the installed runtime has it."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    wanted = ["CUDAExecutionProvider"] * gpu + ["CPUExecutionProvider"]
    providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
    return onnxruntime.InferenceSession(onnx, options, providers)
