"""Reads each trajectory in a folder of trials with Harbor's own model, and prints how many there are."""

import sys
from pathlib import Path

from harbor.models.trajectories import Trajectory

if __name__ == "__main__":
    files = Path(sys.argv[1]).glob("*/trajectory.json")
    print(len([Trajectory.model_validate_json(file.read_text()) for file in files]))
