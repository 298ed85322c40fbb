"""Runs an imported .tflite file as it is. Each window starts from a fresh state."""

import numpy as np

from aar.arithmetic import round_to
from aar.arrays import Array
from aar.errors import ModelError
from aar_export.tflite.arena import SIZES, has_tflite_micro


def in_litert(content: bytes, inputs: Array) -> Array:
    """From real inputs to real outputs."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    outputs = []
    try:
        resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
        interpreter.allocate_tensors()
        (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
        scale, zero_point = source["quantization"]
        stored = round_to(inputs / scale, source["dtype"], zero_point) if scale else inputs.astype(source["dtype"])
        for window in stored:
            interpreter.reset_all_variables()
            interpreter.set_tensor(source["index"], window.reshape(source["shape"]))
            interpreter.invoke()
            outputs.append(interpreter.get_tensor(result["index"]).ravel())
    except (RuntimeError, ValueError) as error:
        raise ModelError(f"LiteRT cannot run it: {error}") from error
    scale, zero_point = result["quantization"]
    return np.asarray((np.array(outputs, np.float32) - zero_point) * (scale or 1))


def in_tflite_micro(content: bytes, windows: Array) -> Array | None:
    """From stored inputs to stored outputs, with uint8 held as int8. None where `tflite-micro` cannot be imported."""
    if not has_tflite_micro():
        return None
    from tflite_micro import runtime

    interpreter = runtime.Interpreter.from_bytes(content, arena_size=SIZES[-1])
    source, outputs = interpreter.get_input_details(0), []
    for window in windows.view(np.uint8) ^ 128 if source["dtype"] == np.uint8 else windows:
        interpreter.reset()
        interpreter.set_input(window.reshape(source["shape"]), 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0).flatten())
    vectors = np.array(outputs)
    return (vectors ^ 128).view(np.int8) if vectors.dtype == np.uint8 else vectors
