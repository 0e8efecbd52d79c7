"""The fast path: the model's own modules, traced into graphs for ONNX Runtime, and checked against the exact model."""
