"""Install the pinned conda-forge toolchain into the user's cache and print its prefix.

The build runs this when the machine has no MLIR 22, or no compiler to match the one it has.
"""

import asyncio
import fcntl
import hashlib
import os
import shutil
import sys
from pathlib import Path

from rattler import Gateway, Platform, RepoDataRecord, VirtualPackage, install, solve

CHANNELS = ["conda-forge"]
# Their headers, static archives and mlir-tblgen need nothing more, so no dependency is fetched.
ARCHIVES = ["mlir==22.1.0", "llvmdev==22.1.0"]
# conda-forge builds MLIR with GCC, and GNU ld makes a broken module from its archives.
TOOLS = ["gxx_impl_{platform}=14", "sysroot_{platform}=2.28", "lld=22", "zlib=1", "zstd-static=1"]


def cache_folder() -> Path:
    chosen = os.environ.get("MLIRJIT_TOOLCHAIN_DIR")
    if chosen:
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlirjit-toolchain"


async def find_packages(gateway: Gateway, tools: list[str]) -> list[RepoDataRecord]:
    platforms = [Platform.current(), Platform("noarch")]
    records = await solve(
        CHANNELS,
        tools,
        gateway=gateway,
        platforms=platforms,
        virtual_packages=VirtualPackage.detect(),
    )
    for spec in ARCHIVES:
        found = await gateway.query(CHANNELS, platforms, [spec], recursive=False)
        builds = [record for subdir in found for record in subdir]
        if not builds:
            sys.exit(f"conda-forge has no {spec} for {platforms[0]}; set MLIR_DIR to an MLIR 22")
        records.append(min(builds, key=lambda record: record.build_number))
    return records


async def populate(prefix: Path, tools: list[str]) -> None:
    downloads = prefix.parent / "downloads"
    records = await find_packages(Gateway(cache_dir=downloads / "index"), tools)
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    shutil.rmtree(downloads, ignore_errors=True)


def main() -> None:
    tools = [spec.format(platform=Platform.current()) for spec in TOOLS]
    pins = hashlib.sha256(" ".join(ARCHIVES + tools).encode()).hexdigest()[:12]
    prefix = cache_folder() / pins
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(prefix.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        finished = prefix / ".finished"
        if not finished.exists():
            print(f"Fetching MLIR 22 and GCC from conda-forge into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(populate(prefix, tools))
            finished.touch()
    print(prefix)


if __name__ == "__main__":
    main()
