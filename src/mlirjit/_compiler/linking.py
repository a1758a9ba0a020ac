"""Several sources as one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mlirjit._base.source import Source, read_source
from mlirjit._base.typing import NamedTuple
from mlirjit._compiler.driver import compile_error
from mlirjit._native import engine


class Part(NamedTuple):
    """native/api/Api.h describes the fields."""

    source: Source
    exports: Mapping[str, str] = {}
    links: Mapping[str, str] = {}
    shares_globals: bool = False
    is_whole: bool = False


def combine(parts: Sequence[Part], name: str) -> Source:
    sources, weights = tuple(part.source for part in parts), list[memoryview]()
    parts = list(parts)
    for position, source in enumerate(sources):
        if source.weights and weights:
            from mlirjit._compiler.weights import renumbered

            content = renumbered(source.content, len(weights).__add__)
            parts[position] = parts[position]._replace(source=source._replace(content=content))
        weights += source.weights
    text, diagnostics = engine.combine(parts)
    borrows = any(source.borrows_weights for source in sources)
    whole = Source(text, name, parts=sources, weights=tuple(weights), borrows_weights=borrows)
    if diagnostics:
        raise compile_error(diagnostics, whole)
    return whole


def read_sources(given: object) -> Source:
    """One source, or a list of them to be linked."""
    if not isinstance(given, list | tuple):
        return read_source(given)
    if not given:
        raise ValueError("source: expected at least one in the list")
    sources = list(map(read_source, given))
    if len(sources) == 1:
        return sources[0]
    named = [
        source._replace(name=f"<source {position}>") if source.name.startswith("<") else source
        for position, source in enumerate(sources)
    ]
    return combine([Part(source, is_whole=True) for source in named], "<sources>")
