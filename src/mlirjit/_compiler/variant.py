"""The two sides of a backend's work: Backend, and the Variant that it is given."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping

from mlirjit._base.options import Options
from mlirjit._base.source import Source
from mlirjit._base.typing import TYPE_CHECKING
from mlirjit._compiler.cache import compile_or_reuse
from mlirjit._compiler.driver import Program, check_stage
from mlirjit._native import engine

if TYPE_CHECKING:
    from typing import Any


class Variant:
    """A program as one target has it.

    `target` is that target's name. `binaries` are what its backend has serialised it to.
    """

    __module__ = "mlirjit"

    def __init__(self, target: str, source: Source, options: Options) -> None:
        self.target = target
        self.binaries: Mapping[str, bytes] = {}
        self._source = source
        self._options = options
        # What the code exports and imports: as it was saved, or else as it was last compiled.
        self._interface: dict[str, Any] | None = None

    def compile(self, *, triple: str = "", cpu: str = "", features: str = "") -> bytes:
        """A relocatable object that mlirjit can load. By default it is for this machine.

        `triple`, `cpu` and `features` are LLVM's, as in "x86_64-linux-gnu", "znver4" and "+avx2".
        """
        return self._make("object", triple=triple, cpu=cpu, features=features).code

    def ir(self, stage: str, *, triple: str = "", cpu: str = "", features: str = "") -> str:
        """The program's text after a stage, as `Module.ir` gives it."""
        check_stage(stage)
        program = self._make(stage, triple=triple, cpu=cpu, features=features, cache=False)
        return program.code.decode(errors="replace")

    def _make(self, stage: str, **changes: Any) -> Program:
        program = compile_or_reuse(stage, self._source, self._options._replace(**changes))
        if engine.STAGES.index(stage) >= engine.STAGES.index("prepared"):
            self._interface = program.interface
        return program

    def __repr__(self) -> str:
        return f"<mlirjit.Variant of {self._source.name} for {self.target}>"


class Backend:
    """Serialises the variants of one target, and says whether and how they load here.

    Of the variants that can load, the one whose backend has the highest `priority` is chosen.
    The built-in backends have 0 to 50.
    """

    __module__ = "mlirjit"
    priority: int = 100

    def serialize(self, variant: Variant) -> Mapping[str, bytes]:
        """One or more binaries, by name. They must be the same whenever the program is."""
        raise NotImplementedError(f"{type(self).__name__} must define serialize")

    def lacks(self, variant: Variant, machine: frozenset[str]) -> Iterable[str]:
        """What this machine would need in order to load the variant; nothing if it can.

        `machine` holds LLVM's names for its architecture and for each feature of its CPU.
        """
        raise NotImplementedError(f"{type(self).__name__} must define lacks")

    def load(self, variant: Variant) -> bytes:
        """A relocatable object for this machine, made from `variant.binaries`."""
        raise NotImplementedError(f"{type(self).__name__} must define load")


@functools.cache
def this_machine() -> frozenset[str]:
    host = engine.describe_host()
    features = [feature[1:] for feature in host["features"].split(",") if feature.startswith("+")]
    return frozenset([host["triple"].partition("-")[0], *features])
