"""Copies a skill's folder into a folder of skills, and on an update keeps the files that were edited there."""

import argparse
import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

RECORD = ".installed.json"
MAX_BYTES = 50 << 20


def hashes(folder: Path) -> dict[str, str]:
    found, size = {}, 0
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if ".git" in name.parts or "__pycache__" in name.parts:
            continue
        if path.is_symlink():
            sys.exit(f"{path} is a link, which could lead anywhere; put a copy in its place.")
        if path.is_file() and name != Path(RECORD):
            size += path.stat().st_size
            if size > MAX_BYTES:
                sys.exit(f"{folder} holds over {MAX_BYTES >> 20} MiB; check that it is one skill's folder.")
            found[name.as_posix()] = hashlib.sha256(path.read_bytes()).hexdigest()
    return found


def name_of(skill: Path) -> str:
    text = (skill / "SKILL.md").read_text(encoding="utf-8-sig", errors="replace")
    header = re.match(r"\s*---.*?\n---", text, re.DOTALL)
    own = re.search(r"""^name: *["']?([\w-]{1,64})["']? *$""", header[0] if header else "", re.MULTILINE)
    return own[1] if own else skill.resolve().name


def recorded(target: Path) -> dict[str, str]:
    """With no usable record, every file that differs counts as edited."""
    try:
        return dict(json.loads((target / RECORD).read_text())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def install(skill: Path, skills: Path, source: str) -> int:
    if not (skill / "SKILL.md").is_file():
        sys.exit(f"{skill} has no SKILL.md; give the folder of one skill.")
    new = hashes(skill)
    target = skills / name_of(skill)
    local, old = hashes(target), recorded(target)
    conflicts = 0
    for name in sorted(new.keys() | local.keys()):
        theirs, ours, base = new.get(name), local.get(name), old.get(name)
        if ours == theirs:
            continue
        if ours != base and theirs in (base, None):
            print(f"kept the local change to {name}")
        elif theirs is None:
            (target / name).unlink()
            print(f"removed {name}")
        else:
            is_conflict = ours != base
            copy = target / (f"{name}.upstream" if is_conflict else name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(skill / name, copy)
            copy.chmod(0o755 if (skill / name).stat().st_mode & 0o100 else 0o644)
            conflicts += is_conflict
            print(f"CONFLICT in {name}: see {name}.upstream" if is_conflict else f"wrote {name}")
    without_login = re.sub(r"(https?://)[^/]*@", r"\1", source)
    (target / RECORD).write_text(json.dumps({"source": without_login, "files": new}, indent=2) + "\n")
    print(f"The skill is in {target}.")
    return 1 if conflicts else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skill", type=Path, help="the folder that holds SKILL.md")
    parser.add_argument("skills", type=Path, help="the folder to install it in")
    parser.add_argument("--source", help="where it came from, for a later update")
    arguments = parser.parse_args()
    try:
        sys.exit(install(arguments.skill, arguments.skills, arguments.source or str(arguments.skill)))
    except OSError as error:
        sys.exit(f"The skill was not fully installed ({error}); mend that and run this again.")
