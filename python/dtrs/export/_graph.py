"""A small builder of ONNX graphs, in which an operator is a call and arrays become constants."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

_ML = "ai.onnx.ml"
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
_OPSETS = {"": 21, _ML: 5}
_IR_VERSION = 10  # The first that has these operator sets.
_MOST_BYTES = 2**31 - 1  # Of a protocol buffer.


def check_size(n_bytes: int) -> None:
    if n_bytes > _MOST_BYTES:
        raise ValueError(
            f"This model would take {n_bytes / 2**30:.1f} GB or more in ONNX, whose limit is "
            "2 GB. Export one with fewer leaves or fewer trees."
        )


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._n_bytes = 0

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Add a node and return its result's name. A `str` operand is such a name."""
        return self.several(1, operator, *operands, **attributes)[0]

    def several(self, count: int, operator: str, *operands: Any, **attributes: Any) -> list[str]:
        inputs = [
            operand if isinstance(operand, str) else self.constant(operand) for operand in operands
        ]
        results = [f"dtrs/{operator}_{len(self._nodes)}_{index}" for index in range(count)]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = self._tensor(value)
        domain = _ML if operator in _ML_OPERATORS else ""
        node = helper.make_node(operator, inputs, results, domain=domain, **attributes)
        self._n_bytes += sum(part.ByteSize() for part in node.attribute if not part.HasField("t"))
        self._nodes.append(node)
        return results

    def constant(self, value: Any) -> str:
        name = f"dtrs/constant_{len(self._constants)}"
        self._constants.append(self._tensor(np.asarray(value), name))
        return name

    def cast(self, value: str, dtype: type) -> str:
        return self("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def columns(self, matrix: str, part: slice) -> str:
        return self("Slice", matrix, [part.start], [part.stop], [1])

    def input(self, name: str, dtype: type, width: int, description: str) -> str:
        self._inputs.append(_described(name, dtype, [width], description))
        return name

    def output(self, name: str, value: str, dtype: Any, shape: list[int]) -> None:
        if any(name == declared.name for declared in self._inputs):
            raise ValueError(f"In ONNX, a column cannot have the name of the output {name!r}.")
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_described(name, dtype, shape, ""))

    def model(self, name: str) -> onnx.ModelProto:
        # Names and framing, which are not counted, take far less than a kilobyte for each part.
        n_parts = len(self._nodes) + len(self._constants) + len(self._inputs)
        check_size(self._n_bytes + 1024 * n_parts)
        graph = helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="dtrs"
        )

    def _tensor(self, array: NDArray[Any], name: str | None = None) -> onnx.TensorProto:
        check_size(self._n_bytes + array.nbytes)
        tensor = numpy_helper.from_array(array, name)
        self._n_bytes += tensor.ByteSize()
        return tensor


def _described(name: str, dtype: Any, shape: list[int], description: str) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *shape], description)
