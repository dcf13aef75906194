"""Install conda-forge's micromamba in a folder, on a machine that has only Python.

Usage: get_micromamba.py FOLDER
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        packages = await solve(
            ["conda-forge"],
            ["micromamba >=2"],
            gateway=Gateway(cache_dir=Path(cache, "index")),
            virtual_packages=VirtualPackage.detect(),
        )
        await install(packages, target_prefix=folder, cache_dir=Path(cache, "packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
