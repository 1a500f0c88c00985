"""Rewrites matrix products with INT8 weights so that ONNX Runtime also computes them in integers."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

_CONSTANTS = {"int8/limit": np.float32(127), "int8/one": np.float32(1), "int8/zero_point": np.uint8(128)}


def convert_to_integer_matmuls(model: onnx.ModelProto) -> None:
    """Replace each `MatMul(input, DequantizeLinear(weights, scales))` of `model`. The weights are not read.

    The input is quantized at run time with one scale for each token. One scale for the whole tensor, which ONNX
    Runtime's own dynamic quantization uses, would be set by a few outlier tokens.
    """
    graph = model.graph
    dequantizers = {node.output[0]: node for node in graph.node if node.op_type == "DequantizeLinear"}
    nodes = []
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in dequantizers:
            weights, scales = dequantizers[node.input[1]].input[:2]
            nodes += _build_integer_matmul(node.input[0], weights, scales, node.output[0])
        elif node.op_type != "DequantizeLinear":
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    graph.initializer.extend(numpy_helper.from_array(np.array(value), name) for name, value in _CONSTANTS.items())
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))


def _build_integer_matmul(tokens: str, weights: str, weight_scales: str, output: str) -> list[onnx.NodeProto]:
    magnitudes, peaks, scales, scaled, quantized, product = (f"{output}/{index}" for index in range(6))
    product_inputs = [quantized, weights, "int8/one", weight_scales, "int8/zero_point"]
    return [
        helper.make_node("Abs", [tokens], [magnitudes]),
        helper.make_node("ReduceMax", [magnitudes], [peaks], axes=[-1]),
        helper.make_node("Div", [peaks, "int8/limit"], [scales]),
        helper.make_node("Div", [tokens, scales], [scaled]),
        helper.make_node("QuantizeLinear", [scaled, "int8/one", "int8/zero_point"], [quantized]),
        helper.make_node("MatMulIntegerToFloat", product_inputs, [product], domain="com.microsoft"),
        helper.make_node("Mul", [product, scales], [output]),
    ]
