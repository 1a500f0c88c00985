"""Runs ONNX networks. Backend types do not leave their `Runner`."""
