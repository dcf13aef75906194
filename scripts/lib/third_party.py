"""Prints the licence of everything in prill's binary that others wrote. It fails if one has no text.

Usage: third_party.py TARGET
"""

import io
import json
import re
import subprocess
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
LICENCE_FILE = re.compile(r"((un)?licen[cs]e|copying|copyright|notice)(?!.*\.(rs|py)$)", re.IGNORECASE)
RULE = "=" * 100

Package = dict[str, Any]
# What it covers, and its text.
Notice = tuple[str, str]

PREFACE = """\
prill's binary holds the work of others, under the licences below. Where a crate offers a choice, all
its texts are given. Each crate's source, unchanged, is at https://crates.io/crates/NAME/VERSION.

The Rust standard library's notices are in RUST-LIBRARY-LICENSES.html.

The themes take their colours from the palettes that they are named after: Catppuccin, Cursor, Dracula,
GitHub, Gruvbox, Monokai, Nord, One Dark, Rose Pine, Solarized and Tokyo Night. No file of theirs is used.
"""


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, text=True)


def folder(package: Package) -> Path:
    return Path(package["manifest_path"]).parent


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def linked(packages: list[Package], target: str) -> list[Package]:
    """Macros count, since they write code into the binary."""
    tree = cargo("tree", "--package", "prill", "--edges", "normal", "--prefix", "none", "--target", target)
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    return [it for it in packages if it["source"] and (it["name"], f"v{it['version']}") in used]


def crate_notices(package: Package, apache: str) -> Iterator[Notice]:
    """Those in its subfolders too, which cover code that it bundles, such as Oniguruma."""
    title = f"{package['name']} {package['version']} ({package['license']})"
    root = folder(package)
    files = sorted(path for path in root.rglob("*") if LICENCE_FILE.match(path.name) and path.is_file())
    for path in files:
        yield title if path.parent == root else f"{title}: {path.relative_to(root)}", read(path)
    if any(path.parent == root for path in files):
        return
    if package["license"] == "Apache-2.0":
        yield title, apache
    elif package["license"] == "MIT":
        holders = ", ".join(package["authors"]) or f"the authors of {package['repository']}"
        yield title, f"Copyright (c) {holders}\n\n{from_words(read(ROOT / 'LICENSE'), 'Permission is')}"
    else:
        sys.exit(f"{title} comes with no licence file; add its text to {Path(__file__).name}.")


def from_words(text: str, words: str) -> str:
    return text[text.index(words) :]


def syntax_notices(two_face: Path) -> Iterator[Notice]:
    """two-face keeps them as two lists in bincode. The second is for its themes, which prill leaves out."""
    data = io.BytesIO(zlib.decompress((two_face / "generated/acknowledgements_full.bin").read_bytes()))

    def number(size: int) -> int:
        return int.from_bytes(data.read(size), "little")

    def entry() -> Notice:
        number(4)
        text, path = (data.read(number(8)).decode() for _ in range(2))
        return f"Syntax definitions, from bat by way of two-face: {path}", text

    syntaxes, _themes = ([entry() for _ in range(number(8))] for _ in range(2))
    if data.read():
        sys.exit(f"two-face has changed the format of its notices; mend {Path(__file__).name}.")
    yield from syntaxes


def data_notices(folders: dict[str, Path], apache: str) -> Iterator[Notice]:
    registry = "The list of providers, models and prices"
    yield registry, read(ROOT / "crates/providers/data/NOTICE")
    yield f"{registry}: @mastra/core", apache
    yield "Chart.js", read(ROOT / "crates/dashboard/third-party-licenses.txt")
    header = read(folders["libsqlite3-sys"] / "sqlite3/sqlite3.h")
    blessing = from_words(header, "The author disclaims").split("****")[0]
    yield "SQLite (public domain)", blessing.replace("**", "")
    yield from syntax_notices(folders["two-face"])


def main(target: str) -> None:
    packages = json.loads(cargo("metadata", "--format-version", "1", "--filter-platform", target))["packages"]
    folders = {package["name"]: folder(package) for package in packages}
    apache = read(folders["serde"] / "LICENSE-APACHE")
    notices = [*data_notices(folders, apache)]
    notices += [notice for package in linked(packages, target) for notice in crate_notices(package, apache)]

    # A text that differs only in its spacing is printed once.
    groups: dict[str, list[Notice]] = {}
    for notice in notices:
        groups.setdefault(" ".join(notice[1].split()), []).append(notice)
    sections = [PREFACE]
    for group in groups.values():
        titles = dict.fromkeys(title for title, _ in group)
        sections.append("\n".join([RULE, *titles, RULE, "", group[0][1].strip("\n"), ""]))
    sys.stdout.buffer.write("\n".join(sections).encode())


if __name__ == "__main__":
    main(sys.argv[1])
