"""Advice to go with a compile error."""

from __future__ import annotations

import re

_FROM_STABLEHLO = (
    "convert StableHLO to upstream dialects first, with `stablehlo-opt "
    "--stablehlo-legalize-to-linalg` or `iree-opt --iree-stablehlo-input-transformation-pipeline`"
)
_OTHER_DIALECTS = {
    "stablehlo": _FROM_STABLEHLO,
    "chlo": _FROM_STABLEHLO,
    "mhlo": _FROM_STABLEHLO,
    "torch": (
        "have torch-mlir export upstream dialects, with "
        '`torch_mlir.fx.export_and_import(..., output_type="linalg-on-tensors")`'
    ),
    "tm_tensor": (
        "lower it to upstream dialects first, with "
        "`torch-mlir-opt --tm-tensor-bufferize --tm-tensor-to-loops --canonicalize`"
    ),
    "iree_linalg_ext": (
        "IREE made this op for a sort, scan, scatter or FFT. Get upstream dialects by running "
        "`iree-opt --iree-linalg-ext-to-loops` on its bufferized form, or by converting the "
        "StableHLO with `stablehlo-opt --stablehlo-legalize-to-linalg` instead"
    ),
}


def hint_for(message: str, source_line: str | None) -> str | None:
    for text in (message, source_line or ""):
        for dialect in re.findall(r"(?<![\w%@.])(\w+)\.\w", text):
            if dialect in _OTHER_DIALECTS:
                return f"{dialect} is not part of MLIR: {_OTHER_DIALECTS[dialect]}"
    return None
