"""A Harbor environment for machines with no Docker: a folder that bubblewrap makes the root.

This machine's system folders stand in for the image. Of a Dockerfile it follows WORKDIR, ENV, COPY and RUN.
"""

import asyncio
import os
import shlex
import shutil
import string
import subprocess
import tempfile
from pathlib import Path, PurePosixPath
from typing import override

from harbor.environments.base import BaseEnvironment, ExecResult

SYSTEM = ["/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr"]


class Box(BaseEnvironment):
    @staticmethod
    @override
    def type() -> str:
        return "box"

    @override
    def _validate_definition(self) -> None:
        self.workdir = self.task_env_config.workdir or "/"
        self.variables = {"HOME": "/root", "PATH": "/usr/local/bin:/usr/bin:/bin"}

    @override
    async def start(self, force_build: bool) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="box."))
        for folder in ["root", "tmp", "logs/agent", "logs/verifier", "logs/artifacts", self.workdir]:
            self.outside(folder).mkdir(parents=True, exist_ok=True)
        for line in (self.environment_dir / "Dockerfile").read_text().replace("\\\n", " ").splitlines():
            await self.follow(*line.partition(" ")[::2])

    async def follow(self, verb: str, rest: str) -> None:
        if verb == "WORKDIR":
            self.workdir = rest
            self.outside(rest).mkdir(parents=True, exist_ok=True)
        elif verb == "ENV":
            for name, _, value in (pair.partition("=") for pair in shlex.split(rest)):
                self.variables[name] = string.Template(value).safe_substitute(self.variables)
        elif verb == "COPY":
            name, target = shlex.split(rest)
            source = self.environment_dir / name
            if source.is_dir():
                await self.upload_dir(source, target)
            else:
                await self.upload_file(source, target + source.name if target.endswith("/") else target)
        elif verb == "RUN":
            ran = await self.exec(rest)
            if ran.return_code != 0:
                raise RuntimeError(f"RUN {rest}: {ran.stdout}{ran.stderr}")
        elif verb not in ("", "#", "FROM"):
            raise RuntimeError(f"The box does not know {verb}.")

    def outside(self, path: str) -> Path:
        return self.root / PurePosixPath("/", path).relative_to("/")

    @override
    async def stop(self, delete: bool) -> None:
        shutil.rmtree(self.root)

    @override
    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        self.outside(target_path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source_path, self.outside(target_path))

    @override
    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        target = self.outside(str(PurePosixPath(self.workdir, target_dir)))
        shutil.copytree(source_dir, target, symlinks=True, dirs_exist_ok=True)

    @override
    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(self.outside(source_path), target_path)

    @override
    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(self.outside(source_dir), target_dir, dirs_exist_ok=True)

    @override
    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        """As with `docker exec`, the command goes on if its caller stops waiting."""
        words = [os.environ["BWRAP"], "--bind", str(self.root), "/", "--dev", "/dev"]
        words += ["--bind", "/proc", "/proc", "--chdir", cwd or self.workdir]
        words += [word for folder in SYSTEM for word in ("--ro-bind-try", folder, folder)]
        process = await asyncio.create_subprocess_exec(
            *words,
            *("bash", "-c", command),
            env=self.variables | (self._merge_env(env) or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        stdout, stderr = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(stdout=stdout.decode(), stderr=stderr.decode(), return_code=await process.wait())
