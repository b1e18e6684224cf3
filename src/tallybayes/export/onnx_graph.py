"""Building an ONNX graph, from its inputs to the slots and numbers that keys give them."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tallybayes.core.errors import TallybayesError, install_advice
from tallybayes.core.keys import LARGEST, OTHER
from tallybayes.core.keys.descriptions import AllOf, Digits, Lookup, Ranges, Slotted, Variable
from tallybayes.core.reading import Reading
from tallybayes.export.levels import spellings
from tallybayes.export.typed import DATE_PARTS, free_prefix

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as missing:
    raise TallybayesError(f"Writing ONNX needs an extra. {install_advice('onnx')}") from missing

_OPSETS = {"": 15, "ai.onnx.ml": 2}  # Old ones, which every runtime in use has.
_IR_VERSION = 8


class Graph:
    """A value is known by its name. Any other operand is a constant, and a float is a double."""

    def __init__(self, inputs: Mapping[str, Reading]) -> None:
        self._inputs, self._prefix = inputs, free_prefix(list(inputs))
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._made: dict[object, str] = {}
        self.faults: dict[str, None] = {}  # Flags for the rows with a number that its kind forbids.

    def __call__(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in operands]
        output = output or f"{self._prefix}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        self._constants.append(numpy_helper.from_array(array, f"{self._prefix}c{len(self._constants)}"))
        return str(self._constants[-1].name)

    def joined(self, operator: str, operands: Sequence[Any]) -> Any:
        return reduce(lambda one, other: self(operator, one, other), operands)

    def upright(self, values: str) -> str:
        """From [rows] to [rows, 1]."""
        return self("Unsqueeze", values, [1])

    def among(self, slot: str, slots: Sequence[int]) -> str:
        """Flags for the rows that are in one of these slots."""
        places = np.arange(max(slots) + 2)
        return self("Gather", np.isin(places, slots), self("Min", slot, int(places[-1])))

    def slot(self, key: Slotted) -> str:
        if key not in self._made:
            self._made[key] = self._slot(key)
        return self._made[key]

    def _slot(self, key: Slotted) -> str:
        match key:
            case Lookup():
                slots = spellings(key, self._inputs[key.column])
                listing = {"keys_strings": list(slots), "values_int64s": list(slots.values())}
                return self("LabelEncoder", key.column, domain="ai.onnx.ml", default_int64=OTHER, **listing)  # type: ignore[arg-type]
            case Ranges():
                x = self.number(key.column)
                for step in DATE_PARTS.get(key.measure, ()):
                    x = self("Add", self("Mul", x, float(step.times)), float(step.plus))
                    whole = self("Floor", self("Div", x, float(step.divisor)))
                    x = self("Sub", x, self("Mul", whole, float(step.divisor))) if step.remainder else whole
                # A blank reaches no edge, not even the first, and so gets slot 0.
                reached = self("GreaterOrEqual", self.upright(x), [-np.inf, *key.edges])
                return self("ReduceSum", self("Cast", reached, to=TensorProto.INT64), [1], keepdims=0)
            case Digits():
                return str(self.joined("Add", [self("Mul", self.slot(one), by) for one, by in key.parts]))
            case AllOf():
                met = self.joined("And", [self.among(self.slot(part), slots) for part, slots in key.parts])
                return self("Cast", met, to=TensorProto.INT64)

    def number(self, column: str) -> str:
        """NaN for a blank, which an infinite number is too."""
        if column not in self._made:
            reading, size = self._inputs[column], self("Abs", column)
            x = self("Where", self("Less", size, np.inf), column, np.nan)
            if reading.unit == "%":
                fraction, points = (
                    (x, self("Div", x, 100.0)) if reading.percent else (self("Mul", x, 100.0), x)
                )
                x = self("Where", self("LessOrEqual", size, float(reading.most_fraction)), fraction, points)
            self._made[column] = x
        return self._made[column]

    def is_present(self, column: str) -> str:
        return self("GreaterOrEqual", self.number(column), -np.inf)

    def variable(self, key: Variable) -> str:
        """The x of a polynomial, for the rows that are present."""
        x = self.number(key.column)
        faults = [self("LessOrEqual", x, 0.0)] if key.log else []
        faults += [] if key.negative else [self("Less", x, 0.0)]
        faults += [] if key.fractional else [self("Less", self("Floor", x), x)]
        self.faults |= dict.fromkeys(faults)
        return self("Log", x) if key.log else self("Min", self("Max", x, -LARGEST), LARGEST)

    def saved(self, outputs: Mapping[str, tuple[Any, list[Any]]], about: Mapping[str, str]) -> bytes:
        """Each output comes with its NumPy type and its shape."""
        inputs = [
            helper.make_tensor_value_info(
                name, TensorProto.STRING if one.type == "level" else TensorProto.DOUBLE, ["rows"]
            )
            for name, one in self._inputs.items()
        ]
        results = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, (dtype, shape) in outputs.items()
        ]
        model = helper.make_model(
            helper.make_graph(self._nodes, "tallybayes", inputs, results, self._constants),
            producer_name="tallybayes",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        )
        helper.set_model_props(model, dict(about))
        return bytes(model.SerializeToString())
