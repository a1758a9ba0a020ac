"""A few lines of linalg on tensors for each array operation, from which workloads are made."""

import string

import numpy as np

ELEMENTS = {np.dtype("float32"): "f32", np.dtype("float64"): "f64"}


class Program:
    """A function @f under construction. Its values are names, such as %3."""

    def __init__(self, *arrays):
        self._dtype = arrays[0].dtype
        self.element = ELEMENTS[self._dtype]
        self.shapes = {f"%x{i}": array.shape for i, array in enumerate(arrays)}
        self.arguments = list(self.shapes)
        self._lines = []

    def type(self, value):
        return self._tensor(self.shapes[value])

    def _tensor(self, shape):
        return f"tensor<{''.join(f'{size}x' for size in shape)}{self.element}>"

    def add(self, text, shape):
        name = f"%{len(self._lines)}"
        self._lines.append(f"{name} = {text}")
        self.shapes[name] = tuple(shape)
        return name

    def constant(self, number):
        bits = np.array(number, self._dtype).view(f"u{self._dtype.itemsize}")
        return self.add(f"arith.constant 0x{int(bits):X} : {self.element}", ())

    def empty(self, shape):
        return self.add(f"tensor.empty() : {self._tensor(shape)}", shape)

    def named(self, op, inputs, output, suffix=None):
        types = ", ".join(map(self.type, inputs))
        suffix = f"-> {self.type(output)}" if suffix is None else suffix
        text = (
            f"linalg.{op} ins({', '.join(inputs)} : {types}) outs({output} : {self.type(output)})"
        )
        return self.add(f"{text} {suffix}", self.shapes[output])

    def filled(self, shape, number=0.0):
        value, output, type_ = self.constant(number), self.empty(shape), self._tensor(shape)
        return self.add(
            f"linalg.fill ins({value} : {self.element}) outs({output} : {type_}) -> {type_}", shape
        )

    def generic(self, subscripts, body, *inputs, start=None):
        """As einsum spells indices. `body` is ops with ; between, on %a, %b ... and the output, %o.

        Each op's result is %t0, %t1 and so on, and the last one is yielded.
        """
        read, written = subscripts.split("->")
        operands = read.split(",")
        sizes = {
            k: n
            for axes, x in zip(operands, inputs, strict=True)
            for k, n in zip(axes, self.shapes[x], strict=True)
        }
        loops = [*written, *(k for k in sizes if k not in written)]
        shape = [sizes[k] for k in written]
        output = self.empty(shape) if start is None else self.filled(shape, start)
        maps = [
            f"affine_map<({', '.join(loops)}) -> ({', '.join(axes)})>"
            for axes in [*operands, written]
        ]
        kinds = ['"parallel"' if k in written else '"reduction"' for k in loops]
        names = [*string.ascii_lowercase[: len(inputs)], "o"]
        ops = [f"%t{i} = {op.strip()} : {self.element}" for i, op in enumerate(body.split(";"))]
        region = (
            f"{{ ^bb0({', '.join(f'%{name}: {self.element}' for name in names)}):\n"
            + "\n".join(ops)
            + f"\nlinalg.yield %t{len(ops) - 1} : {self.element} }} -> {self.type(output)}"
        )
        attributes = (
            f"{{indexing_maps = [{', '.join(maps)}], iterator_types = [{', '.join(kinds)}]}}"
        )
        return self.named(f"generic {attributes}", inputs, output, region)

    def matmul(self, a, b):
        op = "matmul" if len(self.shapes[a]) == 2 else "batch_matmul"
        return self.named(op, [a, b], self.filled([*self.shapes[a][:-1], self.shapes[b][-1]]))

    def transpose(self, x, order):
        output = self.empty([self.shapes[x][axis] for axis in order])
        return self.named("transpose", [x], output, f"permutation = {list(order)}")

    def softmax(self, x):
        shape = self.shapes[x]
        return self.named(f"softmax dimension({len(shape) - 1})", [x], self.empty(shape))

    def slice(self, x, offsets, shape):
        ones = [1] * len(shape)
        types = f"{self.type(x)} to {self._tensor(shape)}"
        return self.add(
            f"tensor.extract_slice {x}{list(offsets)} {list(shape)} {ones} : {types}", shape
        )

    def returning(self, result):
        parameters = ", ".join(f"{name}: {self.type(name)}" for name in self.arguments)
        body = "\n".join([*self._lines, f"return {result} : {self.type(result)}"])
        return f"func.func @f({parameters}) -> {self.type(result)} {{\n{body}\n}}"
