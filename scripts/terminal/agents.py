"""How to open each agent's interactive interface on a model called `scripted`, with nothing to confirm."""

import json
from dataclasses import dataclass
from pathlib import Path

from stage import MODEL, environment


@dataclass(frozen=True)
class Launch:
    command: list[str]
    variables: dict[str, str]
    folder: Path

    def with_arguments(self, *more: str) -> "Launch":
        return Launch([*self.command, *more], self.variables, self.folder)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def prill(program: Path, home: Path, project: Path, url: str) -> Launch:
    chosen = {"DEFAULT_PROVIDER": "compatible", "COMPATIBLE_MODEL": MODEL, "COMPATIBLE_BASE_URL": url}
    return Launch([str(program.resolve())], environment(home) | chosen, project)


def peers(folder: Path, home: Path, project: Path, url: str) -> dict[str, Launch]:
    """Codex, Pi and OpenCode, from the `node_modules` in `folder`."""
    modules = folder.resolve() / "node_modules"
    # Codex's own binary, which starts sooner than its Node launcher.
    codex = [path for path in modules.glob("@openai/codex-*/vendor/**/codex") if path.is_file()]
    pi, opencode = modules / ".bin/pi", modules / ".bin/opencode"
    if not (codex and pi.exists() and opencode.exists()):
        raise SystemExit(f"{folder} lacks one of the peers; --help says how to install them.")

    codex_settings = [
        f'model = "{MODEL}"',
        'model_provider = "local"',
        "check_for_update_on_startup = false",
        "analytics.enabled = false",
        "features.plugins = false",
        f'model_providers.local = {{ name = "local", base_url = "{url}", wire_api = "responses" }}',
        f'projects."{project}".trust_level = "trusted"',
    ]
    write(home / ".codex/config.toml", "\n".join(codex_settings))
    for_pi = {"api": "openai-completions", "baseUrl": url, "apiKey": "none", "models": [{"id": MODEL}]}
    write(home / ".pi/agent/models.json", json.dumps({"providers": {"local": for_pi}}))
    for_opencode = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {MODEL: {}}}
    opencode_settings = {"model": f"local/{MODEL}", "provider": {"local": for_opencode}, "autoupdate": False}
    write(home / ".config/opencode/opencode.json", json.dumps(opencode_settings))

    variables = environment(home) | {"PI_OFFLINE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    return {
        "Codex": Launch([str(codex[0])], variables, project),
        "Pi": Launch([str(pi), "--provider", "local", "--model", MODEL], variables, project),
        "OpenCode": Launch([str(opencode), "--pure"], variables, project),
    }
