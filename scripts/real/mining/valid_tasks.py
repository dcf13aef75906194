"""Loads each task in a folder with Harbor's own models, and prints how many there are."""

import sys
from pathlib import Path

from harbor.models.task.task import Task

folders = [path.parent for path in Path(sys.argv[1]).glob("*/task.toml")]
for folder in folders:
    task = Task(folder)
    if not (Task.is_valid_dir(folder) and task.instruction and task.paths.solve_path.is_file()):
        sys.exit(f"Harbor refuses {folder}.")
print(len(folders))
