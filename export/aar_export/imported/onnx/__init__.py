"""An ONNX network, as a float graph."""
