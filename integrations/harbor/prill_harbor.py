"""Lets Harbor run prill: `harbor run --agent prill_harbor:Prill`. See docs/harbor.md."""

import json
import re
import shlex
import shutil
from pathlib import Path
from typing import Annotated, Any, override

import certifi
from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import Cli, InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from pydantic import Field

BINARY = "/installed-agent/prill"
CERTIFICATES = "/installed-agent/certificates.pem"
HOME = "/tmp/prill-home"
EVENTS = "events.jsonl"

# Where Harbor's name for a provider is not prill's.
PROVIDERS = {
    "amazon-bedrock": "bedrock",
    "gemini": "google",
    "hosted_vllm": "vllm",
    "lm_studio": "lmstudio",
    "moonshot": "moonshotai",
    "ollama_chat": "ollama",
    "openai-responses": "openai",
    "together": "togetherai",
    "vercel_ai_gateway": "vercel",
    "vertex_ai": "vertex",
}

# A cap (exit code 3) ends an attempt that is still to be graded. Harbor sorts other failures by what
# is printed, so that is the result alone: the transcript could quote any error.
RUN = """
[ -e /etc/ssl/certs/ca-certificates.crt ] || [ -e /etc/pki/tls/certs/ca-bundle.crt ] ||
    export SSL_CERT_FILE="${{SSL_CERT_FILE:-{certificates}}}"
{command} <{home}/instruction >{events} &
echo $! >{home}/pid
status=0
wait $! || status=$?
rm -f {home}/pid
[ $status = 0 ] || [ $status = 3 ] || {{ tail -n 1 {events}; exit $status; }}
"""

# When its time is up, Harbor stops waiting but ends nothing, and prill would go on spending.
FINISH = """
if [ -f {home}/pid ] && pid=$(cat {home}/pid) && kill "$pid"; then
    for _ in 1 2 3 4 5 6 7 8 9 10; do kill -0 "$pid" 2>/dev/null && sleep 1; done
    kill -9 "$pid" 2>/dev/null
fi
{binary} export latest --format atif >{trajectory} || rm -f {trajectory}
"""


class PrillOptions(InstalledAgentOptions):
    binary: str | None = Field(
        default=None, description="The Linux build to upload. Default: PRILL_BIN, or prill on PATH."
    )
    max_rounds: Annotated[int | None, Cli("--max-rounds")] = Field(
        default=None, ge=1, description="Stop after this many replies from the model."
    )
    max_cost: Annotated[float | None, Cli("--max-cost")] = Field(
        default=None, gt=0, description="Stop once the attempt has cost this many US dollars."
    )
    goal: Annotated[bool, Cli("--goal")] = Field(
        default=False, description="Treat the instruction as a goal, and work until it is reached."
    )


class Prill(BaseInstalledAgent):
    capabilities = AgentCapabilities(
        atif=True,
        base_url=True,
        mcp_servers=True,
        mcp_http_headers=True,
        native_config=True,
        native_web_tools=True,
        reasoning_effort=True,
        resume=True,
        skills=True,
    )
    MODEL_CONNECTION = ModelConnectionSpec()
    options_model = PrillOptions
    options: PrillOptions

    @staticmethod
    @override
    def name() -> str:
        return "prill"

    @override
    def get_version_command(self) -> str:
        return f"{BINARY} --version"

    @override
    def parse_version(self, stdout: str) -> str:
        return stdout.strip().removeprefix("prill ")

    @override
    async def install(self, environment: BaseEnvironment) -> None:
        binary = self.options.binary or self._get_env("PRILL_BIN") or shutil.which("prill")
        if not binary or not Path(binary).expanduser().is_file():
            raise RuntimeError(f"There is no {binary or 'prill'}; name a Linux build with --ak binary=PATH.")
        await environment.upload_file(Path(binary).expanduser().resolve(), BINARY)
        await environment.upload_file(certifi.where(), CERTIFICATES)
        await self.exec_as_root(environment, f"chmod 755 {BINARY} && chmod 644 {CERTIFICATES}")
        tried = await environment.exec(self.get_version_command())
        if tried.return_code != 0:
            raise RuntimeError(
                f"{binary} does not run in the task's image ({(tried.stderr or tried.stdout or '').strip()});"
                " name a static Linux build for its processor with --ak binary=PATH."
            )

    @override
    async def configure(self, environment: BaseEnvironment) -> None:
        await self.exec_as_agent(environment, f"mkdir -p {HOME}/skills && chmod 700 {HOME}")
        if self.skills_dir:
            await self.exec_as_agent(environment, f"cp -R {shlex.quote(self.skills_dir)}/. {HOME}/skills")
        await self._put(environment, "config.yaml", json.dumps({"mcp": {"servers": self._servers()}}))
        match self.config_source:
            case Path() as path:
                await self._upload_agent_owned_file(environment, path, f"{HOME}/given.yaml")
            case settings:
                await self._put(environment, "given.yaml", json.dumps(settings or {}))

    @override
    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        choice, variables = self._model()
        variables |= {"PRILL_HOME": HOME, **self.mcp_header_env.env}
        # The container is the sandbox, and tasks expect to install packages and write anywhere in it.
        words = [BINARY, "--json", "--yes", "--sandbox", "off", "--config", f"{HOME}/given.yaml", *choice]
        if self.options.reasoning_effort:
            words += ["--set", f"app.reasoning_effort={json.dumps(self.options.reasoning_effort)}"]
        if self.options.disable_web_search:
            words += ["--set", "web.enabled=false"]
        if self._resume:
            words += ["--session", "latest"]
        events, trajectory = (
            shlex.quote(str(self.environment_logs_dir / name)) for name in (EVENTS, "trajectory.json")
        )
        command = f"{shlex.join(words)} {self.build_cli_flags()} -"
        await self._put(environment, "instruction", instruction)
        try:
            script = RUN.format(command=command, home=HOME, events=events, certificates=CERTIFICATES)
            await self.exec_as_agent(environment, script, env=variables)
        finally:
            script = FINISH.format(binary=BINARY, home=HOME, trajectory=trajectory)
            await environment.exec(script, env={"PRILL_HOME": HOME}, timeout_sec=60)

    @override
    def populate_context_post_run(self, context: AgentContext) -> None:
        try:
            result = json.loads((self.logs_dir / EVENTS).read_bytes().splitlines()[-1])
        except (OSError, IndexError, ValueError):
            return
        if result.get("type") != "result":
            return
        context.n_input_tokens = result["usage"]["input_tokens"]
        context.n_cache_tokens = result["usage"]["cached_tokens"]
        context.n_output_tokens = result["usage"]["output_tokens"]
        context.cost_usd = result["cost_usd"]
        context.metadata = {"status": result["status"]}

    def _model(self) -> tuple[list[str], dict[str, str]]:
        """The flags that choose the model, and the variables with its key and URL. No other key is sent."""
        if not self.model_name:
            if self.config_source is None:
                raise ValueError("No model is named; pass --model PROVIDER/MODEL.")
            return [], {}
        connection = self.model_connection
        provider, model = connection.provider, connection.model_id
        if provider is None or model is None or self.skip_model_parsing:
            provider, _, model = self.model_name.partition("/")
        if not model:
            return ["--model", self.model_name], dict(connection.env)
        provider = PROVIDERS.get(provider, provider)
        prefix = re.sub(r"\W", "_", provider).upper()
        found = {f"{prefix}_API_KEY": connection.api_key, f"{prefix}_BASE_URL": connection.execution_base_url}
        if provider == "vertex":
            # Harbor has the project where the key would be.
            found["GOOGLE_CLOUD_PROJECT"] = found.pop("VERTEX_API_KEY")
        variables = {name: value for name in found if (value := found[name] or self._get_env(name))}
        return ["--provider", provider, "--model", model], {**connection.env, **variables}

    def _servers(self) -> dict[str, Any]:
        servers: dict[str, Any] = {}
        for server in self.mcp_servers:
            if server.transport == "stdio":
                servers[server.name] = {"command": server.command, "args": server.args}
            else:
                names = self.mcp_header_env.refs.get(server.name, {})
                headers = {header: f"${{{name}}}" for header, name in names.items()}
                servers[server.name] = {"url": server.url, "headers": headers}
                if server.transport == "sse":
                    servers[server.name]["type"] = "sse"
        return servers

    async def _put(self, environment: BaseEnvironment, name: str, text: str) -> None:
        await self._upload_config_text(environment, content=text, remote_path=f"{HOME}/{name}", filename=name)
