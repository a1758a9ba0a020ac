"""Refusing an object that no C program could link."""

from __future__ import annotations

from mlirjit._base.templates import PRINT_PREFIX
from mlirjit._compiler.driver import Program
from mlirjit._errors import LinkError
from mlirjit._linking import routines
from mlirjit._native import engine


def undeclared(program: Program) -> set[str]:
    """What the compiler has made it import."""
    declared = {item["name"] for item in program.interface["imports"]}
    return set(engine.imports(program.code)) - declared


def refuse_python_libraries(program: Program) -> None:
    uses = {
        name.removeprefix(routines.PREFIX): routines.library_of(name)
        for name in sorted(engine.imports(program.code))
        if name.startswith(routines.PREFIX)
    }
    if any(name.startswith(PRINT_PREFIX) for name in engine.imports(program.code)):
        uses["print"] = "Python"
    if uses:
        needed = " and ".join(dict.fromkeys(uses.values()))
        raise LinkError(
            f"{program.source.name}: this program needs {needed}, which a C program lacks, for: "
            + ", ".join(uses)
        )


def refuse_full_runtime(program: Program) -> None:
    """For a plain object, whose own runtime does little more than allocate."""
    if names := sorted(name for name in undeclared(program) if name.startswith("mlirjit_")):
        raise LinkError(
            f"{program.source.name}: this program needs mlirjit's runtime, as containers and "
            f"check_races do, and a plain object has no {', '.join(names)}; export it for C with "
            "`mlirjit build`, or save it with mlirjit.build"
        )
