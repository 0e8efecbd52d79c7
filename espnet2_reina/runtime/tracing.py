"""Recording the torch calls of our layers as an ONNX graph.

torch.onnx.export would take minutes on each new checkpoint, and our layers make only these few calls.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

WEIGHTS_APART_FROM_BYTES = 4096
PAGE_BYTES = 1 << 16  # so that any system can map a weight straight from the file

type Projection = Callable[["Symbol", Tensor, Tensor | None], "Symbol"]


class Graph:
    def __init__(self, weights: BinaryIO, project: Projection) -> None:
        self.project = project
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._weights = weights

    def add(self, operator: str, *inputs: Any, rank: int, **attributes: Any) -> "Symbol":
        """Inputs are symbols, or constants of any kind."""
        names = [value.name if isinstance(value, Symbol) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [name := f"v{len(self.nodes)}"], **attributes))
        return Symbol(self, name, rank)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        name = f"c{len(self.constants)}"
        if array.nbytes < WEIGHTS_APART_FROM_BYTES:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        # Written at once, so that the model is never in memory twice.
        self._weights.write(bytes(-self._weights.tell() % PAGE_BYTES))
        constant = onnx.TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        constant.data_location = onnx.TensorProto.EXTERNAL
        place = {"location": Path(self._weights.name).name, "offset": self._weights.tell(), "length": array.nbytes}
        for key, entry in place.items():
            constant.external_data.add(key=key, value=str(entry))
        self._weights.write(torch.as_tensor(value).contiguous().numpy().data)
        self.constants.append(constant)
        return name


class Symbol:
    """Stands for a tensor. Its sizes are known only when the graph runs."""

    def __init__(self, graph: Graph, name: str, rank: int) -> None:
        self.graph = graph
        self.name = name
        self.rank = rank

    def op(self, operator: str, *others: Any, **attributes: Any) -> "Symbol":
        return self.graph.add(operator, self, *others, **{"rank": self.rank} | attributes)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> "Symbol":
        return CALLS[function](*args, **kwargs or {})

    def __add__(self, other: Any) -> "Symbol":
        return self.op("Add", other)

    def __mul__(self, other: Any) -> "Symbol":
        return self.op("Mul", other)

    def __matmul__(self, other: Any) -> "Symbol":
        return self.op("MatMul", other)

    def __getitem__(self, index: tuple[slice, list[int]]) -> "Symbol":
        every_row, chosen = index
        assert every_row == slice(None)
        return self.op("Gather", chosen, axis=1)

    @property
    def mT(self) -> "Symbol":
        return self.transpose(-2, -1)

    def transpose(self, first: int, second: int) -> "Symbol":
        order = list(range(self.rank))
        order[first], order[second] = order[second], order[first]
        return self.op("Transpose", perm=order)

    def unflatten(self, dim: int, sizes: Sequence[int]) -> "Symbol":
        assert dim == -1
        return self.op("Reshape", [0] * (self.rank - 1) + list(sizes), rank=self.rank - 1 + len(sizes))

    def flatten(self, start: int) -> "Symbol":
        return self.op("Reshape", [0] * start + [-1], rank=start + 1)

    def softmax(self, dim: int) -> "Symbol":
        return self.op("Softmax", axis=dim)

    def mean(self, dim: int) -> "Symbol":
        return self.op("ReduceMean", [dim], keepdims=0, rank=self.rank - 1)


def _attention(queries: Symbol, keys: Symbol, values: Symbol, attn_mask: Symbol, scale: float) -> Symbol:
    return ((queries * scale) @ keys.mT + attn_mask).softmax(-1) @ values


def _convolution(inputs: Symbol, weight: Tensor, bias: Tensor, stride: Any, padding: Any, *_: Any) -> Symbol:
    return inputs.op("Conv", weight, bias, strides=stride, pads=padding * 2)


CALLS: dict[Any, Callable[..., Symbol]] = {
    functional.linear: lambda inputs, weight, bias: inputs.graph.project(inputs, weight, bias),
    functional.layer_norm: lambda inputs, _, weight, bias, eps: inputs.op(
        "LayerNormalization", weight, bias, epsilon=eps
    ),
    functional.gelu: lambda inputs: inputs.op("Gelu", domain="com.microsoft"),
    functional.conv1d: _convolution,
    functional.scaled_dot_product_attention: _attention,
    torch.cat: lambda parts, dim: parts[0].op("Concat", *parts[1:], axis=dim),
}


def float_projection(inputs: Symbol, weight: Tensor, bias: Tensor | None) -> Symbol:
    return inputs @ weight.T if bias is None else inputs @ weight.T + bias


def trace(function: Callable[..., Sequence[Any]], ranks: Sequence[int], project: Projection, path: Path) -> None:
    """Save what the function does to float tensors of these ranks."""
    with path.with_suffix(".weights").open("wb") as weights:
        graph = Graph(weights, project)
        inputs = [Symbol(graph, f"input{number}", rank) for number, rank in enumerate(ranks)]
        outputs = function(*inputs)
    described = [
        [helper.make_tensor_value_info(symbol.name, onnx.TensorProto.FLOAT, [None] * symbol.rank) for symbol in side]
        for side in (inputs, outputs)
    ]
    body = helper.make_graph(graph.nodes, path.stem, described[0], described[1], graph.constants)
    operators = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    path.write_bytes(helper.make_model(body, opset_imports=operators, ir_version=10).SerializeToString())
