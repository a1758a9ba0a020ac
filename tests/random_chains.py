"""Random chains of linalg ops, each with the NumPy code that says what it should give."""

import numpy as np

ELEMENTS = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}
# NumPy's function, and the op for floats and for integers.
OPERATIONS = {
    np.add: ("addf", "addi"),
    np.subtract: ("subf", "subi"),
    np.maximum: ("maximumf", "maxsi"),
    np.minimum: ("minnumf", "minsi"),
    np.multiply: ("mulf", "muli"),
}
SIZES = [0, 1, 1, 2, 3, 5, 8, 16, 17, 31, 40, 64, 67, 100, 131, 300, 700, 2500]


class Chain:
    """A value is a name, with the letters of its axes. "1" is an axis of size one."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.element = self.pick(list(ELEMENTS))
        self.kind = self.pick(["tensor", "memref"])
        self.is_strided = self.kind == "memref" and random.random() < 0.3
        while True:
            self.sizes = {letter: self.pick(SIZES) for letter in "bijk"} | {"1": 1}
            self.sizes["b"] = self.pick([1, 2, 3, 9])
            if np.prod([max(n, 1) for n in self.sizes.values()]) < 6e6 and (
                all(self.sizes.values()) or random.random() < 0.3
            ):
                break
        self.dynamic = self.pick(["", "", "bijk", "i", "jk"])
        self.lines, self.arguments, self.axes, self.arrays, self.types = [], [], {}, {}, {}
        value = self.argument(self.pick(["ij", "ij", "bij", "i", "ji", "ibj"]))
        self.made = []
        steps = [self.elementwise] * 4 + [self.reduce] * 2 + [self.contract, self.keep_axis]
        for _ in range(random.integers(1, 8)):
            value = self.pick(steps)(value)
            self.made.append(value)
        self.results = list(dict.fromkeys([value, *([self.pick(self.made)] * (seed % 3 == 0))]))

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def type(self, axes, strided=False):
        sizes = "".join("?x" if k in self.dynamic else f"{self.sizes[k]}x" for k in axes)
        layout = f", strided<[{', '.join('?' * len(axes))}], offset: ?>" * strided
        return f"{self.kind}<{sizes}{self.element}{layout}>"

    def name(self, axes, array, strided=False):
        name = f"%v{len(self.axes)}"
        self.axes[name], self.arrays[name] = axes, np.asarray(array, ELEMENTS[self.element])
        self.types[name] = self.type(axes, strided)
        return name

    def argument(self, axes):
        array = self.random.integers(-3, 4, [self.sizes[k] for k in axes])
        self.arguments.append(self.name(axes, array, self.is_strided))
        if self.is_strided and len(axes) > 1 and self.random.random() < 0.3:
            self.arrays[self.arguments[-1]] = np.asfortranarray(self.arrays[self.arguments[-1]])
        return self.arguments[-1]

    def op(self, function):
        return "arith." + OPERATIONS[function][self.element[0] == "i"]

    def aligned(self, value, axes):
        own = self.axes[value].replace("1", "")
        array = self.arrays[value].reshape([self.sizes[k] for k in own])
        array = array.transpose([own.index(k) for k in axes if k in own])
        return array.reshape([self.sizes[k] if k in own else 1 for k in axes])

    def generic(self, inputs, axes, body, array, start=None):
        loops = list(dict.fromkeys(axes + "".join(self.axes[x] for x in inputs).replace("1", "")))
        if self.random.random() < 0.2:
            self.random.shuffle(loops)
        maps = [
            f"affine_map<({', '.join(loops)}) -> ({', '.join(k.replace('1', '0') for k in own)})>"
            for own in [*(self.axes[x] for x in inputs), axes]
        ]
        kinds = ", ".join('"parallel"' if k in axes else '"reduction"' for k in loops)
        result, type_, is_tensor = self.name(axes, array), self.type(axes), self.kind == "tensor"
        output = f"{result}_start" if is_tensor else result
        sizes = ", ".join(f"%{k}" for k in axes if k in self.dynamic)
        self.lines.append(
            f"{output} = {'tensor.empty' if is_tensor else 'memref.alloc'}({sizes}) : {type_}"
        )
        arrow = f"-> {type_}" * is_tensor
        if start is not None:
            number = f"{start}.0" if self.element[0] == "f" else start
            self.lines.append(f"{result}_value = arith.constant {number} : {self.element}")
            fill = f"linalg.fill ins({result}_value : {self.element}) outs({output} : {type_})"
            self.lines.append(f"{result}_full = {fill} {arrow}" if is_tensor else fill)
            output = f"{result}_full" if is_tensor else output
        parameters = ", ".join(f"%{name}: {self.element}" for name in [*"xy"[: len(inputs)], "z"])
        self.lines.append(
            f"{f'{result} = ' * is_tensor}linalg.generic "
            f"{{indexing_maps = [{', '.join(maps)}], iterator_types = [{kinds}]}} "
            f"ins({', '.join(inputs)} : {', '.join(self.types[x] for x in inputs)}) "
            f"outs({output} : {type_}) {{ ^body({parameters}): {body} : {self.element} "
            f"linalg.yield %r : {self.element} }} {arrow}"
        )
        return result

    def elementwise(self, value):
        own = self.axes[value].replace("1", "")
        if self.random.random() < 0.4:
            other = self.argument(self.pick([own, own[::-1], own[-1:], own[:1], "ij"]))
        else:
            other = self.pick([self.arguments[0], *self.made])
        theirs = self.axes[other].replace("1", "")
        axes = "".join(dict.fromkeys(theirs + own if len(theirs) > len(own) else own + theirs))
        if self.random.random() < 0.15:
            axes = axes[::-1]
        function = self.pick(list(OPERATIONS))
        array = function(self.aligned(value, axes), self.aligned(other, axes))
        return self.generic([value, other], axes, f"%r = {self.op(function)} %x, %y", array)

    def reduce(self, value):
        own = self.axes[value].replace("1", "")
        axes = self.pick([own[:-1], own[:-1], own[1:], "", own[::2], own[-1:]])
        function = self.pick([np.add, np.add, np.maximum, np.minimum])
        dropped = "".join(k for k in own if k not in axes)
        array = function.reduce(
            self.aligned(value, dropped + axes), tuple(range(len(dropped))), initial=2
        )
        return self.generic([value], axes, f"%r = {self.op(function)} %z, %x", array, start=2)

    def contract(self, value):
        own = self.axes[value].replace("1", "")
        fresh = [k for k in "ijk" if k not in own]
        if not own or not fresh:
            return self.elementwise(value)
        summed = self.pick([own[-1], own[-1], own[0]])
        batch = "b" * ("b" in own and summed != "b" and self.random.random() < 0.6)
        other = self.argument(batch + self.pick([summed + fresh[0], fresh[0] + summed]))
        axes = own.replace(summed, "") + fresh[0]
        if self.random.random() < 0.15:
            axes = axes[::-1]
        start = self.pick([0, 0, 1])
        array = (
            np.einsum(
                f"{own},{self.axes[other]}->{axes}", self.aligned(value, own), self.arrays[other]
            )
            + start
        )
        body = f"%p = {self.op(np.multiply)} %x, %y : {self.element} %r = {self.op(np.add)} %z, %p"
        return self.generic([value, other], axes, body, array, start)

    def keep_axis(self, value):
        own = self.axes[value]
        if not own or value in self.arguments:
            return self.reduce(value)
        result = self.name(own + "1", self.arrays[value][..., None])
        groups = [[axis] for axis in range(len(own) - 1)] + [[len(own) - 1, len(own)]]
        shape = ", ".join(f"%{k}" if k in self.dynamic else str(self.sizes[k]) for k in own + "1")
        self.lines.append(
            f"{result} = {self.kind}.expand_shape {value} {groups} output_shape [{shape}] "
            f": {self.types[value]} into {self.types[result]}"
        )
        return result

    def source(self):
        parameters = [f"{name}: {self.types[name]}" for name in self.arguments]
        parameters += [f"%{k}: index" for k in self.dynamic]
        types = ", ".join(self.types[name] for name in self.results)
        body = "\n".join([*self.lines, f"return {', '.join(self.results)} : {types}"])
        return f"func.func @f({', '.join(parameters)}) -> ({types}) {{\n{body}\n}}"

    def call(self, function):
        results = function(
            *(self.arrays[x] for x in self.arguments), *(self.sizes[k] for k in self.dynamic)
        )
        return results if isinstance(results, tuple) else (results,)

    def check(self, results):
        """Whole numbers are exact in any order, until they outgrow a float."""
        largest = max(np.abs(array, dtype=float).max(initial=0) for array in self.arrays.values())
        slack = 0
        if self.element[0] == "f" and largest * 100 > 1 / (
            eps := np.finfo(ELEMENTS[self.element]).eps
        ):
            slack = 1e4 * eps * largest
        for name, result in zip(self.results, results, strict=True):
            np.testing.assert_allclose(result, self.arrays[name], 0, slack, strict=True)
