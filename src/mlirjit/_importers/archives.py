"""Checking a zip file before PyTorch reads it, which ignores checksums and logs tracebacks."""

from __future__ import annotations

import io
import zipfile

from mlirjit._errors import CompileError, not_a_program

_EXPORT = "hint: save the model with torch.export.save(torch.export.export(model, arguments), path)"


def check_archive(content: bytes, name: str) -> None:
    """Raises CompileError unless it is whole, and from `torch.export.save`."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # PyTorch puts everything in one folder, which is named after the file.
            members = {member.split("/", 1)[-1] for member in archive.namelist()}
            is_exported = bool(members & {"archive_format", "serialized_exported_program.json"})
            damaged = is_exported and archive.testzip()
    except Exception:
        raise CompileError("this zip file is truncated or damaged", name) from None
    if damaged:
        raise CompileError(f"this file is damaged: the CRC of {damaged!r} does not match", name)
    if is_exported:
        return
    if "data.pkl" not in members:
        raise not_a_program(name)
    kind = "TorchScript" if "constants.pkl" in members else "a state dict or pickle from torch.save"
    raise CompileError(f"this is {kind}, and not an exported program", name, details=[_EXPORT])
