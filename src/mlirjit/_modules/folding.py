"""Giving a source the weights that its compiled code will read."""

from __future__ import annotations

import re

import numpy as np

from mlirjit._base.options import Options
from mlirjit._base.source import REPRINTED, Source
from mlirjit._compiler import weights
from mlirjit._compiler.cache import compile_or_reuse
from mlirjit._compiler.driver import Compilation
from mlirjit._linking.resolve import Linker
from mlirjit._modules.library import Library
from mlirjit._values.signature import FunctionSpec


def with_own_weights(given: Source, options: Options) -> Source:
    """Takes out its large constants, and works out once what follows from them alone.

    The result means the same, and no later change to what was given reaches it.
    """
    source = weights.without_hex(given) if given.is_text else given
    has_lists = not source.is_text or re.search(rb"dense<[\[\"][^>]{16384}", source.content)
    if source is given and not given.borrows_weights and not has_lists:
        return source
    # The user's own passes and hooks expect the ops that were written.
    folds = options.opt_level > 0 and not (options.pipeline or options.has_hooks or options.entry)
    text, extracted, folding, places = Compilation(
        source, Options(trace=options.trace)
    ).split_weights(folds, weights.copy_of)
    known = [*source.weights, *extracted]
    if places:
        program = Source(REPRINTED + folding, source.name)
        known += _fold(weights.with_those_named(program, known), places, options)
    if text:
        lines = source.parts or (source._replace(weights=()),) * source.is_text
        source = source._replace(content=REPRINTED + text, parts=lines)
    elif not known:
        return source
    source = weights.with_those_named(source, known)
    borrowed = set(map(id, given.weights if given.borrows_weights else ()))
    own = (weights.copy_of(each) if id(each) in borrowed else each for each in source.weights)
    return source._replace(weights=tuple(own), borrows_weights=False)


def _fold(program: Source, places: list[tuple[int, int]], options: Options) -> list[memoryview]:
    settings = Options(opt_level=1, checks=False, cache=options.cache)
    library = Library(compile_or_reuse("object", program, settings), Linker())
    memory = weights.allocate(sum(places[-1]))
    library.function(FunctionSpec(library.interface["functions"][0]))(
        np.frombuffer(memory, np.int8)
    )
    return [memory[offset : offset + size] for offset, size in places]
