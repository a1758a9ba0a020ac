"""What each subcommand does."""

from __future__ import annotations

import platform
import statistics
import sys
import time
import timeit
from argparse import Namespace
from typing import Any

import mlirjit
from mlirjit._base.display import highlighted
from mlirjit._base.source import Source
from mlirjit._cli.inputs import read_either, read_options, read_program
from mlirjit._cli.progress import Progress
from mlirjit._cli.values import UsageError, print_values, read_arguments, save_values
from mlirjit._compiler.driver import Compilation, text_of
from mlirjit._compiler.targets import BUILT_IN, CpuBackend
from mlirjit._linking.resolve import Linker
from mlirjit._modules.module import load_source
from mlirjit._modules.report import report_on
from mlirjit._native import engine

CPUS = {name: backend for name, backend in BUILT_IN.items() if isinstance(backend, CpuBackend)}


def _module(settings: Namespace) -> mlirjit.Module:
    program = read_either(settings)
    if isinstance(program, Source):
        return load_source(program, read_options(settings), Linker(None, settings.shared_libs))
    return mlirjit.load(
        program, shared_libs=settings.shared_libs, target=settings.target, cache=settings.cache
    )


def _function(settings: Namespace) -> mlirjit.Function:
    module = _module(settings)
    names = list(module)
    if not names:
        raise UsageError(f"{settings.file} has no public function")
    name = settings.entry or (names[0] if len(names) == 1 else "main")
    if name not in names:
        raise UsageError(f"no public function {name!r}; choose one with -e: {', '.join(names)}")
    function: mlirjit.Function = module[name]
    return function


def run(settings: Namespace) -> None:
    """Call a function, and print or save its results."""
    function = _function(settings)
    spec = function._spec
    arguments = read_arguments(settings.arguments, spec)
    returned = spec.in_order(function)(*arguments)
    results: list[Any] = [returned] if len(spec.results) == 1 else list(returned or ())
    results = [result.toarray() if hasattr(result, "toarray") else result for result in results]
    if not results:
        # All that such a function gives is what it wrote to its arguments.
        results = [a for a, p in zip(arguments, spec.arguments, strict=True) if p.written]
    if settings.output:
        save_values(results, settings.output)
    else:
        print_values(results)


def ir(settings: Namespace) -> None:
    """Print a program after a stage of its compilation."""
    text = text_of(settings.stage, read_program(settings), read_options(settings))
    print(highlighted(text.rstrip(), sys.stdout))


def opt(settings: Namespace) -> None:
    """Run the given passes on a program, and no others, and print the result."""
    if settings.list:
        for name, description, switches in engine.describe_passes():
            print(f"{name:30}{description}")
            for switch, meaning in switches.items():
                print(f"  {switch + '=BOOL':30}{meaning}")
        return
    program = read_program(settings)
    if program.is_llvm:
        raise UsageError(f"{program.name} is LLVM IR, and opt takes only MLIR")
    backend = CPUS[settings.target]
    options = read_options(settings)._replace(triple=backend.triple, cpu=backend.cpu)
    print(highlighted(Compilation(program, options).run_pipeline_only().rstrip(), sys.stdout))


def report(settings: Namespace) -> None:
    """Say what was fused, vectorised and threaded, and what stopped the rest."""
    print(report_on(read_program(settings), read_options(settings)))


def _duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def bench(settings: Namespace) -> None:
    """Time the compilation of a program and calls of a function."""
    settings.cache = False
    start = time.perf_counter()
    with Progress("compiling", is_wanted=not settings.trace):
        function = _function(settings)
    compiling = time.perf_counter() - start
    arguments = read_arguments(settings.arguments, function._spec)
    given, named = function._spec.split(tuple(arguments))
    timer = timeit.Timer(
        "function(*given, **named)" if named else "function(*given)",
        globals={"function": function, "given": given, "named": named},
    )
    with Progress("calling it once"):
        timer.timeit(1)
    calls = 1
    while timer.timeit(calls) < 0.005:
        calls *= 4
    times: list[float] = []
    deadline = time.perf_counter() + settings.seconds
    with Progress("timing", ticks=False) as progress:
        while len(times) < 3 or time.perf_counter() < deadline:
            times.append(timer.timeit(calls) / calls)
            progress.say(f"timing, {len(times) * calls} calls so far")
    print(f"compile: {_duration(compiling)}")
    print(
        f"call: {_duration(min(times))} best, {_duration(statistics.median(times))} median, "
        f"over {len(times) * calls} calls"
    )


def info(settings: Namespace) -> None:
    """Show versions, and what this machine offers."""
    host = engine.describe_host()
    features = [feature[1:] for feature in host["features"].split(",") if feature.startswith("+")]
    print(f"mlirjit: {mlirjit.__version__}")
    print(f"MLIR and LLVM: {host['llvm']}")
    print(f"Python: {platform.python_version()}")
    print(f"triple: {host['triple']}")
    print(f"cpu: {host['cpu']}")
    print(f"features: {' '.join(features)}")
    print(f"targets: {' '.join(BUILT_IN)}")
    print(f"threads: {mlirjit.get_num_threads()}")
