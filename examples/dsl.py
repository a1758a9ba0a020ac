"""A small language on xDSL: from its own source to a saved executable whose faults name its lines.

Run it as `python examples/dsl.py`; it needs `pip install xdsl`. The program is in signals.dsl.
"""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
from xdsl.dialects import arith, builtin, func, memref, scf
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

import mlirjit as mj

NUMBER, INDEX = builtin.f64, builtin.IndexType()
VECTOR = builtin.MemRefType(NUMBER, [builtin.DYNAMIC_INDEX])
OPERATORS = {
    NUMBER: {"+": arith.AddfOp, "-": arith.SubfOp, "*": arith.MulfOp, "/": arith.DivfOp},
    INDEX: {"+": arith.AddiOp, "-": arith.SubiOp, "*": arith.MuliOp, "/": arith.DivSIOp},
}


class Token(NamedTuple):
    text: str
    line: int
    column: int


class Compiler:
    """A recursive descent parser that builds ops as it goes, and gives each its token's place."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tokens = [
            Token(match[0], line, match.start() + 1)
            for line, text in enumerate(path.read_text("utf-8-sig").splitlines(), 1)
            for match in re.finditer(r"[\w.]+|\S", text.partition("#")[0])
        ]
        self.tokens = [Token("", self.tokens[-1].line, 0), *reversed(self.tokens)]
        self.names: dict[str, SSAValue] = {}
        self.block = Block()

    def fail(self, token: Token, message: str) -> NoReturn:
        raise SyntaxError(message, (str(self.path), token.line, token.column, None))

    def take(self, *expected: str) -> Token:
        token = self.tokens.pop()
        if not token.text or (expected and token.text not in expected):
            self.fail(token, f"expected {' or '.join(expected) or 'more'}")
        return token

    def sees(self, *texts: str) -> bool:
        return self.tokens[-1].text in texts

    def emit(self, token: Token, op: Operation) -> Operation:
        """This is all that it takes for mlirjit's errors to point into the source."""
        place = (builtin.IntAttr(token.line), builtin.IntAttr(token.column))
        op.location = builtin.FileLineColLoc(builtin.StringAttr(str(self.path)), *place)
        self.block.add_op(op)
        return op

    def variable(self, token: Token, kind: Attribute) -> SSAValue:
        if token.text not in self.names or self.names[token.text].type != kind:
            self.fail(token, f"{token.text} is not a variable of type {kind}")
        return self.names[token.text]

    def constant(self, token: Token, text: str, kind: Attribute) -> SSAValue:
        is_index = kind == INDEX
        value = (
            builtin.IntegerAttr(int(text), INDEX)
            if is_index
            else builtin.FloatAttr(float(text), NUMBER)
        )
        return self.emit(token, arith.ConstantOp(value)).results[0]

    def subscript(self) -> SSAValue:
        self.take("[")
        index = self.expression(INDEX)
        self.take("]")
        return index

    def atom(self, kind: Attribute) -> SSAValue:
        token = self.take()
        if token.text[0].isdigit():
            return self.constant(token, token.text, kind)
        if token.text == "(":
            value = self.expression(kind)
        elif token.text == "size" and kind == INDEX:
            self.take("(")
            vector, first = self.variable(self.take(), VECTOR), self.constant(token, "0", INDEX)
            value = self.emit(token, memref.DimOp(vector, first)).results[0]
        elif self.sees("[") and kind == NUMBER:
            load = memref.LoadOp.get(self.variable(token, VECTOR), [self.subscript()])
            return self.emit(token, load).results[0]
        else:
            return self.variable(token, kind)
        self.take(")")
        return value

    def expression(self, kind: Attribute, levels: tuple[str, ...] = ("+-", "*/")) -> SSAValue:
        if not levels:
            return self.atom(kind)
        value = self.expression(kind, levels[1:])
        while self.sees(*levels[0]):
            token = self.take()
            op = OPERATORS[kind][token.text](value, self.expression(kind, levels[1:]))
            value = self.emit(token, op).results[0]
        return value

    def body(self, opening: Token, block: Block, end: Operation) -> Region:
        """The statements that are indented further than `opening`."""
        self.take(":")
        outer, self.block = self.block, block
        while self.tokens[-1].column > opening.column:
            self.statement()
        self.emit(opening, end)
        self.block = outer
        return Region(block)

    def statement(self) -> None:
        token = self.take()
        if token.text != "for":
            vector, index = self.variable(token, VECTOR), self.subscript()
            self.take("=")
            self.emit(token, memref.StoreOp.get(self.expression(NUMBER), vector, [index]))
            return
        name, _, start = self.take(), self.take("from"), self.expression(INDEX)
        _, stop, step = self.take("to"), self.expression(INDEX), self.constant(token, "1", INDEX)
        block, outer = Block(arg_types=[INDEX]), self.names
        self.names = outer | {name.text: block.args[0]}
        self.emit(token, scf.ForOp(start, stop, step, [], self.body(token, block, scf.YieldOp())))
        self.names = outer

    def kernel(self) -> None:
        opening, name, _ = self.take("kernel"), self.take(), self.take("(")
        parameters: dict[str, Attribute] = {}
        while not parameters or self.take(",", ")").text == ",":
            parameter = self.take().text
            parameters[parameter] = VECTOR if self.sees("[") else NUMBER
            if self.sees("["):
                self.take("[")
                self.take("]")
        block = Block(arg_types=parameters.values())
        self.names = dict(zip(parameters, block.args, strict=True))
        # xDSL prints these as the arguments' names, which makes them the keywords of a call.
        for parameter, argument in self.names.items():
            argument.name_hint = parameter
        region = self.body(opening, block, func.ReturnOp())
        self.emit(opening, func.FuncOp(name.text, (list(parameters.values()), []), region))

    def module(self) -> builtin.ModuleOp:
        while not self.sees(""):
            self.kernel()
        return builtin.ModuleOp(Region(self.block))


def main() -> None:
    program = Compiler(Path(__file__).with_name("signals.dsl")).module()
    with tempfile.TemporaryDirectory() as folder:
        mj.build(program).save(path := Path(folder, "signals.mjx"))
        signals = mj.load(path)

    x, y = np.array([0.0, 0.0, 8.0, 0.0, 0.0]), np.zeros(5)
    signals.smooth(x, weight=0.25, y=y)
    print("smoothed:", y)
    try:
        signals.differences(x, y)
    except IndexError as error:
        print(error)


if __name__ == "__main__":
    main()
