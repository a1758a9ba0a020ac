"""Tensors whose operators write StableHLO, and the text that they write to."""

from __future__ import annotations

import functools
import itertools
import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import sympy
import torch

# An int, or a SymPy expression in the symbols of the inputs' sizes.
Size: TypeAlias = Any
Shape: TypeAlias = tuple[Size, ...]
DType: TypeAlias = Any
# A Tensor, a Python number, or a SymPy expression.
Operand: TypeAlias = Any

# Of mlirjit_status.
INDEX_ERROR, VALUE_ERROR, ZERO_DIVISION_ERROR = 2, 3, 4

_ELEMENTS = {
    torch.bool: "i1",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex64: "complex<f32>",
    torch.complex128: "complex<f64>",
    torch.float8_e4m3fn: "f8E4M3FN",
    torch.float8_e5m2: "f8E5M2",
    **{getattr(torch, f"int{bits}"): f"i{bits}" for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"uint{bits}"): f"ui{bits}" for bits in (8, 16, 32, 64)},
}


# The compiler would give `loc(unknown)` its line in our text, which means nothing to the user.
NO_PLACE = 'loc("<torch>":0:0)'


class Unsupported(Exception):
    """An op cannot be imported with these arguments. The text follows its name."""


def as_size(value: Any) -> Size:
    """Also for a SymFloat or a SymBool."""
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        value = value.node.expr
    if value is sympy.true or value is sympy.false:
        return bool(value)
    return int(value) if isinstance(value, sympy.Integer) else value


def is_static(shape: Iterable[Size]) -> bool:
    return all(isinstance(size, int) for size in shape)


def element_type(dtype: DType) -> str:
    if dtype not in _ELEMENTS:
        raise Unsupported(f"on {dtype}")
    return _ELEMENTS[dtype]


def type_of(shape: Shape, dtype: DType, kind: str = "tensor") -> str:
    sizes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in shape)
    return f"{kind}<{sizes}{element_type(dtype)}>"


def quoted(text: str) -> str:
    plain = (chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in text.encode())
    return f'"{"".join(plain)}"'


def bytes_of(tensor: Any) -> memoryview:
    """With no copy, if it is contiguous."""
    flat = (
        tensor.detach().resolve_conj().resolve_neg().contiguous().as_strided([tensor.numel()], [1])
    )
    view: memoryview = flat.view(torch.uint8).numpy().data
    return view


def literal(tensor: Any) -> str:
    if tensor.dtype == torch.bool:
        return f"dense<{str(tensor.tolist()).lower()}>"
    return f'dense<"0x{bytes_of(tensor).hex()}">'


def _attribute(value: Any) -> str:
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(_attribute, value))}]"
    if not isinstance(value, int):
        raise Unsupported("with a stride, a window or a length that is not fixed")
    return str(int(value))


class Block:
    """The ops of a function, as they are written."""

    def __init__(self, evaluate: Callable[[Block, Any], Tensor]) -> None:
        self.lines: list[str] = []
        self.location = NO_PLACE
        # Constants and sizes that are in scope, by their values.
        self.known: ChainMap[Any, Tensor] = ChainMap()
        # By a value's name: the buffers that may change, and whose memory it may come to share.
        self.aliases: dict[str, set[Tensor]] = {}
        self._evaluate = evaluate
        self._numbers = itertools.count()

    def new_name(self) -> str:
        return f"%_{next(self._numbers)}"

    def write(self, statement: str) -> None:
        self.lines.append(f"{statement} {self.location}")
        # Almost any op may be folded to one of its operands.
        if self.aliases and not re.match(r'\S+ = "stablehlo.(dot_general|convolution)"', statement):
            name, *operands = re.findall(r"%\w+", statement) or [""]
            operands = operands[:1] if ' = "stablehlo.scatter"' in statement[:40] else operands
            if statement.startswith("%"):
                self.aliases[name] = set().union(*(self.aliases.get(x, ()) for x in operands))

    def define(self, expression: str) -> str:
        name = self.new_name()
        self.write(f"{name} = {expression}")
        return name

    def tensor(self, expression: str, shape: Iterable[Size], dtype: DType) -> Tensor:
        return Tensor(self, self.define(expression), shape, dtype)

    def ops(
        self,
        name: str,
        operands: Sequence[Tensor],
        results: Sequence[tuple[Iterable[Size], DType]],
        regions: Sequence[str] = (),
        **attributes: Any,
    ) -> list[Tensor]:
        """An op of StableHLO, unless `name` has a dialect."""
        base = self.new_name()
        made = [Tensor(self, f"{base}#{i}", *result) for i, result in enumerate(results)]
        listed = ", ".join(f"{key} = {_attribute(value)}" for key, value in attributes.items())
        self.write(
            f'{base}:{len(made)} = "{name if "." in name else "stablehlo." + name}"'
            f"({', '.join(x.name for x in operands)})"
            f"{'(' + ', '.join(regions) + ')' if regions else ''} {{{listed}}} : "
            f"({', '.join(x.type for x in operands)}) -> ({', '.join(x.type for x in made)})"
        )
        return made

    def op(
        self,
        name: str,
        operands: Sequence[Tensor],
        shape: Iterable[Size],
        dtype: DType,
        **rest: Any,
    ) -> Tensor:
        return self.ops(name, operands, [(shape, dtype)], **rest)[0]

    def region(
        self, parameters: Iterable[tuple[Shape, DType]], body: Callable[..., Sequence[Tensor]]
    ) -> str:
        arguments = [Tensor(self, self.new_name(), *parameter) for parameter in parameters]
        outer, self.lines, self.known = self.lines, [], self.known.new_child()
        try:
            results = body(*arguments)
            names, types = (", ".join(getattr(x, key) for x in results) for key in ("name", "type"))
            self.write(f'"stablehlo.return"({names}) : ({types}) -> ()')
            head = f"^bb0({', '.join(f'{x.name}: {x.type}' for x in arguments)}):"
            return "\n".join(["{", head, *self.lines, "}"])
        finally:
            self.lines, self.known = outer, self.known.parents

    def scalar(self, value: Operand, dtype: DType) -> Tensor:
        """Converts a Tensor of any shape, or makes one with no axes."""
        if isinstance(value, Tensor):
            return value.to(dtype)
        value = as_size(value)
        if isinstance(value, sympy.Basic):
            if value not in self.known:
                self.known[value] = self._evaluate(self, value)
            return self.known[value].to(dtype)
        if (key := (repr(value), dtype)) not in self.known:
            kinds = {float: torch.float64, complex: torch.complex128}
            wide = torch.uint64 if type(value) is int and value >= 2**63 else kinds.get(type(value))
            written = literal(torch.tensor(value, dtype=wide).to(dtype))
            self.known[key] = self.constant(written, (), dtype)
        return self.known[key]

    def bind(self, size: Any, value: Tensor) -> None:
        """Gives a symbol its value, if it is one that depends on the data and has none yet."""
        if isinstance(size, sympy.Symbol) and size not in self.known:
            self.known[size] = value

    def constant(self, value: str, shape: Shape, dtype: DType) -> Tensor:
        kind = type_of(shape, dtype)
        return self.tensor(
            f'"stablehlo.constant"() {{value = {value} : {kind}}} : () -> {kind}', shape, dtype
        )

    def number(self, value: Operand, dtype: DType = torch.int64) -> str:
        """The name of a scalar, as upstream's dialects take one."""
        if type(value := as_size(value)) is int and dtype == torch.int64:
            return self.define(f"arith.constant {value} : i64")
        tensor = self.scalar(value, dtype)
        return self.define(f"tensor.extract {tensor.name}[] : {tensor.type}")

    def index(self, size: Size) -> str:
        return self.define(f"arith.index_cast {self.number(size)} : i64 to index")

    def vector(self, sizes: Sequence[Size]) -> Tensor:
        if (key := tuple(sizes)) not in self.known:
            numbers = ", ".join(map(self.number, sizes))
            kind = type_of((len(key),), torch.int64)
            self.known[key] = self.tensor(
                f"tensor.from_elements {numbers} : {kind}", [len(key)], torch.int64
            )
        return self.known[key]

    def full(self, shape: Iterable[Size], value: Operand, dtype: DType) -> Tensor:
        return self.scalar(value, dtype).expand(shape)

    def iota(self, shape: Iterable[Size], axis: int = 0) -> Tensor:
        shape = tuple(map(as_size, shape))
        if is_static(shape):
            return self.op("iota", [], shape, torch.int64, iota_dimension=axis)
        return self.op(
            "dynamic_iota", [self.vector(shape)], shape, torch.int64, iota_dimension=axis
        )

    def require(self, holds: Operand, status: int, message: str, *details: Operand) -> None:
        """The details replace {0} and {1} in the message."""
        if as_size(holds) is True:
            return
        operands = [self.number(holds, torch.bool), *map(self.number, details)]
        self.write(
            f'"mlirjit.require"({", ".join(operands)}) '
            f"{{status = {status}, message = {quoted(message)}}} "
            f": (i1{', i64' * len(details)}) -> ()"
        )


def common_shape(operands: Iterable[Operand]) -> Shape:
    """PyTorch has already checked that they can be broadcast."""
    shapes = [x.shape[::-1] for x in operands if isinstance(x, Tensor)]
    columns = itertools.zip_longest(*shapes, fillvalue=1)
    return tuple(functools.reduce(_common_size, sizes) for sizes in columns)[::-1]


def _may_stretch(size: Size, wanted: Size) -> bool:
    """PyTorch takes a symbol to be above 1, but a formula such as `n // 8` may be 1."""
    return size != wanted and not isinstance(size, int | sympy.Symbol)


def _common_size(a: Size, b: Size) -> Size:
    if a == 1 or b == 1:
        return b if a == 1 else a
    if _may_stretch(a, b) and _may_stretch(b, a):
        return as_size(sympy.Piecewise((b, sympy.Eq(a, 1)), (a, True)))
    return b if _may_stretch(a, b) else a


def where(condition: Tensor, chosen: Operand, other: Operand) -> Tensor:
    """The result has the dtype of the first choice that is a Tensor."""
    block, shape = condition.block, common_shape([condition, chosen, other])
    dtype = (chosen if isinstance(chosen, Tensor) else other).dtype
    choices = [block.full(shape, x, dtype) for x in (chosen, other)]
    return block.op("select", [condition.expand(shape), *choices], shape, dtype)


def _operator(name: str, is_reflected: bool = False) -> Callable[[Tensor, Operand], Tensor]:
    def apply(self: Tensor, other: Operand) -> Tensor:
        other = self.block.scalar(other, self.dtype)
        return other.apply(name, self) if is_reflected else self.apply(name, other)

    return apply


def _comparison(direction: str) -> Callable[[Tensor, Operand], Tensor]:
    return lambda self, other: self.apply(
        "compare", other, dtype=torch.bool, comparison_direction=direction
    )


class Tensor:
    """Its operators broadcast, and convert the other operand to its own dtype."""

    def __init__(self, block: Block, name: str, shape: Iterable[Size], dtype: DType) -> None:
        self.block, self.name, self.dtype = block, name, dtype
        self.shape: Shape = tuple(map(as_size, shape))
        self.type = type_of(self.shape, dtype)
        # What it is a reshape of.
        self.origin = self

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> Size:
        return as_size(sympy.Mul(*self.shape))

    @property
    def is_inexact(self) -> bool:
        return bool(self.dtype.is_floating_point or self.dtype.is_complex)

    def axis(self, dim: int) -> int:
        return dim % max(self.rank, 1)

    def apply(self, name: str, *others: Operand, dtype: DType = None, **attributes: Any) -> Tensor:
        shape = common_shape([self, *others])
        operands = [self.block.full(shape, x, self.dtype) for x in (self, *others)]
        return self.block.op(name, operands, shape, dtype or self.dtype, **attributes)

    def to(self, dtype: DType) -> Tensor:
        if dtype == self.dtype:
            return self
        # PyTorch lets a float wrap around in a narrow integer, where StableHLO would saturate.
        wraps = self.is_inexact and not (dtype.is_floating_point or dtype.is_complex)
        if wraps and dtype != torch.bool and dtype.itemsize < 4:
            return self.to(torch.int64).to(dtype)
        x = self
        # It has no infinity. StableHLO gives NaN for what is too large, and so does older PyTorch.
        if dtype == torch.float8_e4m3fn and not torch.tensor(1e9).to(dtype).float().isnan():
            x = self.to(torch.float32).clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
        return self.block.op("convert", [x], self.shape, dtype)

    def widened(self) -> Tensor:
        """In the dtype that PyTorch computes with."""
        is_narrow = self.dtype.is_floating_point and self.dtype.itemsize < 4
        return self.to(torch.float32) if is_narrow else self

    def with_shape(self, shape: Iterable[Size]) -> Tensor:
        """The same sizes, written in another way."""
        same = Tensor(self.block, self.name, shape, self.dtype)
        if same.type == self.type:
            return self if same.shape == self.shape else same
        name = "reshape" if is_static(same.shape) else "dynamic_reshape"
        sizes = [] if is_static(same.shape) else [self.block.vector(same.shape)]
        return self.block.op(name, [self, *sizes], same.shape, self.dtype)

    def expand(self, shape: Iterable[Size], axes: Sequence[int] | None = None) -> Tensor:
        """Its axes become those `axes` of the result, which by default are the last."""
        shape = tuple(map(as_size, shape))
        axes = range(len(shape) - self.rank, len(shape)) if axes is None else axes
        if shape == self.shape and list(axes) == list(range(self.rank)):
            return self
        kept = [i for i, axis in enumerate(axes) if not _may_stretch(self.shape[i], shape[axis])]
        is_plain = is_static(shape) and len(kept) == self.rank
        dynamic = {} if is_plain else {"known_nonexpanding_dimensions": kept}
        return self.block.op(
            "dynamic_" * bool(dynamic) + "broadcast_in_dim",
            [self, self.block.vector(shape)] if dynamic else [self],
            shape,
            self.dtype,
            broadcast_dimensions=list(axes),
            **dynamic,
        )

    def permute(self, order: Iterable[int]) -> Tensor:
        order = [self.axis(dim) for dim in order]
        if order == sorted(order):
            return self
        shape = [self.shape[axis] for axis in order]
        return self.block.op("transpose", [self], shape, self.dtype, permutation=order)

    def move_axis(self, source: int, target: int) -> Tensor:
        order = [axis for axis in range(self.rank) if axis != self.axis(source)]
        order.insert(self.axis(target), source)
        return self.permute(order)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    # For integers, this rounds towards zero.
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __and__, __or__, __xor__ = map(_operator, ("and", "or", "xor"))
    maximum, minimum, fmod = map(_operator, ("maximum", "minimum", "remainder"))
    eq, ne, __lt__, __le__, __gt__, __ge__ = map(_comparison, ("EQ", "NE", "LT", "LE", "GT", "GE"))

    def __neg__(self) -> Tensor:
        return self.apply("negate")

    def __invert__(self) -> Tensor:
        return self.apply("not")

    def __abs__(self) -> Tensor:
        return self.apply("abs", dtype=self.dtype.to_real())

    def __mod__(self, other: Operand) -> Tensor:
        """With the divisor's sign."""
        other = self.block.scalar(other, self.dtype)
        rest = self.fmod(other)
        return where(rest.ne(0) & ((rest < 0) ^ (other < 0)), rest + other, rest)

    def __floordiv__(self, other: Operand) -> Tensor:
        other = self.block.scalar(other, self.dtype)
        rest = self.fmod(other)
        quotient = (self - rest) / other
        quotient = where(rest.ne(0) & ((rest < 0) ^ (other < 0)), quotient - 1, quotient)
        if not self.is_inexact:
            return quotient
        exact = self / other
        rounded = where(quotient.eq(0), exact * 0, quotient.apply("round_nearest_even"))
        return where(other.eq(0), exact, rounded)

    def isnan(self) -> Tensor:
        return self.ne(self)

    def exp(self) -> Tensor:
        return self.apply("exponential")

    def log(self) -> Tensor:
        return self.apply("log")

    def sqrt(self) -> Tensor:
        return self.apply("sqrt")

    def clamp(self, low: Operand, high: Operand) -> Tensor:
        return self.maximum(low).minimum(high)
