"""The built-in backends."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from mlirjit._base.source import Source
from mlirjit._compiler.cache import compile_or_reuse, is_self_contained
from mlirjit._compiler.variant import Backend, Variant, this_machine
from mlirjit._errors import CompileError
from mlirjit._native import engine

_ARCHITECTURES = frozenset(["x86_64", "aarch64"])


class CpuBackend(Backend):
    """Machine code. With no triple, it is for the machine that builds it."""

    def __init__(self, priority: int, triple: str = "", cpu: str = "", needs: str = "") -> None:
        self.priority = priority
        self.triple = triple
        self.cpu = cpu
        self._needs = needs

    def serialize(self, variant: Variant) -> Mapping[str, bytes]:
        needs = " ".join(sorted(self._needs.split() or this_machine()))
        return {
            "object": variant.compile(triple=self.triple, cpu=self.cpu),
            "needs": needs.encode(),
        }

    def lacks(self, variant: Variant, machine: frozenset[str]) -> Iterable[str]:
        missing = set(variant.binaries["needs"].decode().split()) - machine
        return sorted(missing & _ARCHITECTURES or missing)

    def load(self, variant: Variant) -> bytes:
        variant._options = variant._options._replace(triple=self.triple, cpu=self.cpu)
        return variant.binaries["object"]


class PortableBackend(Backend):
    """Compiled by the machine that loads it: from the source if it can be, or else from bitcode."""

    priority = 0

    def serialize(self, variant: Variant) -> Mapping[str, bytes]:
        binaries = {
            "version": engine.describe_host()["llvm"].encode(),
            "bitcode": variant._make("prepared", portable=True).code,
        }
        if is_self_contained(variant._source, variant._options):
            binaries["source"] = variant._source.content
        return binaries

    def lacks(self, variant: Variant, machine: frozenset[str]) -> Iterable[str]:
        made_by = _major(variant.binaries["version"].decode())
        return [f"LLVM {made_by}"] if made_by > _major(engine.describe_host()["llvm"]) else []

    def load(self, variant: Variant) -> bytes:
        ours, theirs = engine.describe_host()["llvm"], variant.binaries["version"].decode()
        refusal = None
        # Another MLIR may read the same text with another meaning.
        if "source" in variant.binaries and _major(theirs) == _major(ours):
            try:
                return variant.compile()
            except CompileError as error:
                refusal = error
        bitcode = Source(variant.binaries["bitcode"], variant._source.name, is_llvm=True)
        options = variant._options.without_hooks()._replace(prepared=True, pipeline=None)
        try:
            return compile_or_reuse("object", bitcode, options).code
        except CompileError as error:
            raise refusal or error from None


def _major(version: str) -> int:
    return int(version.partition(".")[0])


# The levels of the x86-64 psABI, in LLVM's names.
_V1 = "x86_64"
_V2 = f"{_V1} cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
_V4 = f"{_V3} avx512bw avx512cd avx512dq avx512f avx512vl"
_X86 = "x86_64-pc-linux-gnu"

BUILT_IN: Mapping[str, Backend] = {
    "host": CpuBackend(50),
    "x86-64": CpuBackend(10, _X86, "x86-64", _V1),
    "x86-64-v2": CpuBackend(20, _X86, "x86-64-v2", _V2),
    "x86-64-v3": CpuBackend(30, _X86, "x86-64-v3", _V3),
    "x86-64-v4": CpuBackend(40, _X86, "x86-64-v4", _V4),
    "aarch64": CpuBackend(10, "aarch64-unknown-linux-gnu", "generic", "aarch64"),
    "portable": PortableBackend(),
}
