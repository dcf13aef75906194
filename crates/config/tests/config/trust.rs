use std::fs;
use std::os::unix::fs::PermissionsExt;

use prill_config::{Settings, TrustState};
use serde_json::{Value, json};

use crate::{Machine, PROJECT, settings};

const CLAUDE: &str = "repo/.claude/settings.json";

impl Machine {
    pub(crate) fn trusted(self) -> Self {
        self.load().0.grant_trust().unwrap();
        assert_eq!(self.state(), TrustState::Trusted);
        self
    }

    fn state(&self) -> TrustState {
        self.load().0.trust().state
    }

    fn with_hook(self, command: &str) -> Self {
        self.file(CLAUDE, json!({"hooks": {"Stop": [{"hooks": [{"command": command}]}]}}).to_string())
    }

    fn rules(&self) -> Value {
        json!(self.load().0.settings.approval.rules)
    }
}

#[test]
fn nothing_takes_effect_before_trust_and_all_of_it_after() {
    let text = "app: {base_url: 'http://there', api_key: hunter2x}
providers: [{name: p, api_url: 'http://p', api_key_env: TOKEN}]
approval: {default_mode: allow, rules: [{tool_name: shell, pattern: git *, action: allow}]}
sandbox: {mode: off, network: true, writable: [/], expose: [/root/.ssh]}
undo: {enabled: false}
hooks: {PreToolUse: [{matcher: Bash, command: ./check.sh}]}";
    let machine =
        Machine::new().file(PROJECT, text).file("repo/check.sh", "").with_hook("echo\t\x1b[2J    a\nb");
    let (config, problems) = machine.load();
    assert_eq!((&config.settings, config.hooks.len()), (&Settings::default(), 0));
    let keys = "`app.base_url`, `app.api_key`, `providers`, `approval.default_mode`, `approval.rules`, \
                `sandbox.mode`, `sandbox.network`, `sandbox.writable`, `sandbox.expose`, `undo.enabled`, \
                `hooks.PreToolUse`, `hooks.Stop`";
    let advice = "because this project is not trusted; run `prill trust` to review what it asks for";
    assert_eq!(problems, [format!("Warning {PROJECT}:1: ignored {keys}, {advice}.")]);
    let items = [
        "Send your code and your key to (app.base_url): http://there",
        "Use the project's own key (app.api_key): [redacted]",
        "Replace your own providers with: p",
        "Send your code and your key to (providers.p.api_url): http://p",
        "Send as the key the value of your variable (providers.p.api_key_env): TOKEN",
        "Ask less before tool calls (approval.default_mode): allow",
        "Allow without asking the calls with tool_name `shell` and pattern `git *`",
        "Loosen the sandbox to (sandbox.mode): off",
        "Let commands reach the network (sandbox.network): true",
        "Let the agent write to (sandbox.writable): /",
        "Let the agent read the hidden paths (sandbox.expose): /root/.ssh",
        "Set undo.enabled to false",
        "Run outside the sandbox, on PreToolUse for Bash (.prill/config.yaml): ./check.sh",
        "Run outside the sandbox, on Stop (.claude/settings.json): echo ␛[2J a␊b",
        "Run the script check.sh",
    ];
    assert_eq!(
        json!(config.trust()),
        json!({"state": "untrusted", "items": items, "hash": config.trust().hash})
    );

    let machine = machine.trusted();
    let config = machine.config();
    assert_eq!((&config.settings, config.hooks.len()), (&Machine::with_settings(text).config().settings, 2));
    let folder = config.home.project_state(&config.project);
    assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
    for _ in 0..2 {
        config.revoke_trust().unwrap();
        assert_eq!(machine.state(), TrustState::Untrusted);
    }
}

#[test]
fn a_project_with_nothing_to_trust_never_asks_and_nothing_is_recorded() {
    let text =
        "app: {model: m}\nsandbox: {network: false, writable: []}\napproval: {rules: [{action: deny}]}";
    let other = r#"{"permissions": {"allow": ["Bash"]}, "hooks": {"Notification": [{"command": "x"}]}}"#;
    let machine = Machine::new().file(PROJECT, text).file(CLAUDE, other);
    let config = machine.config();
    assert_eq!(json!(config.trust()), json!({"state": "not_needed", "items": [], "hash": null}));
    config.grant_trust().unwrap();
    assert!(!config.home.path().exists());
}

#[test]
fn only_a_change_to_what_needs_trust_voids_it() {
    let user = "app: {api_key_env: MINE}";
    let text = "app: {provider: p, model: m, temperature: 1}\nmodels: {profiles: {n: {max_tokens: 5}}}\n\
                approval: {rules: [{pattern: a, action: allow}]}";
    let mut machine = Machine::with_settings(user).file(PROJECT, text).with_hook("true").trusted();
    for (old, new, state) in [
        ("temperature: 1", "temperature: 0", TrustState::Trusted),
        ("max_tokens: 5", "max_tokens: 6", TrustState::Trusted),
        ("app: {provider: p, model: m", "# Note\n\napp: {model: 'm', provider: p", TrustState::Trusted),
        ("allow}", "allow}, {action: deny}", TrustState::Trusted),
        ("provider: p", "provider: q", TrustState::Changed),
        ("model: m", "model: other/m", TrustState::Changed),
        ("pattern: a", "pattern: '*'", TrustState::Changed),
        ("max_tokens: 5", "base_url: x", TrustState::Changed),
        // The user's own value, but now for the project's provider.
        ("model: m", "model: m, api_key_env: MINE", TrustState::Changed),
    ] {
        machine = machine.file(PROJECT, text.replace(old, new));
        assert_eq!(machine.state(), state, "{new}");
    }
    let (config, problems) = machine.file(PROJECT, "").with_hook("false").load();
    let cause =
        "because this project has changed since you trusted it; run `prill trust` to review what it asks for";
    assert_eq!(
        (problems, config.hooks.len()),
        (vec![format!("Warning {CLAUDE}: ignored `hooks.Stop`, {cause}.")], 0)
    );
}

#[test]
fn trust_is_for_what_was_shown_and_for_one_folder() {
    let machine = Machine::new().with_hook("true");
    let shown = machine.load().0;
    let machine = machine.with_hook("false");
    shown.grant_trust().unwrap();
    assert_eq!(machine.state(), TrustState::Changed);
    let machine = machine.with_hook("true").cwd("repo/deep");
    assert_eq!(machine.state(), TrustState::Trusted);
    fs::rename(machine.root.join("repo"), machine.root.join("copy")).unwrap();
    assert_eq!(machine.cwd("copy").state(), TrustState::Untrusted);
}

#[test]
fn a_script_is_covered_however_the_command_names_it() {
    for command in [
        "tools/a\\ b/run",
        "\"$CLAUDE_PROJECT_DIR\"/tools/'a b'/run --fast",
        "python3.12 -u \"${PRILL_PROJECT_DIR:-${PWD}}/tools/a b/run\"",
        "sh \"$(git rev-parse --show-toplevel)/tools/a b/run\"",
        "cd tools && cd 'a b'; X=1 ./run|cat",
        "bash -c 'true&&. \"tools/a b/run\"'",
        "# it's fine\nsh <tools/a\\ b/run",
        "R=$(git rev-parse --show-toplevel 2>/dev/null); \"$R/tools/a b/run\"",
    ] {
        let machine = Machine::new().file("repo/tools/a b/run", "old");
        fs::set_permissions(machine.place("repo/tools/a b/run"), fs::Permissions::from_mode(0o755)).unwrap();
        let machine = machine.with_hook(command).trusted();
        let config = machine.config();
        assert_eq!(config.trust().check_scripts(command), Ok(()));
        assert_eq!(machine.file("repo/tools/a b/run", "new").state(), TrustState::Changed, "{command}");
    }
}

#[test]
fn scripts_are_checked_again_but_notes_and_logs_are_not() {
    let command =
        "grep '(notes.md|a)' notes.md >> out.sh; uv run .claude/hooks/a.py; sh later; . ./link; node large";
    let changed = |name: &str| {
        let machine = Machine::new().with_hook(command).link("repo/link", "outside");
        let names = ["repo/notes.md", "repo/out.sh", "repo/.claude/hooks/a.py", "outside"];
        let machine = names.into_iter().fold(machine, |machine, name| machine.file(name, "old"));
        let machine = machine.file("repo/large", vec![0; 2 << 20]).trusted();
        let config = machine.config();
        let _machine = machine.file(name, vec![1; 3 << 20]);
        config.trust().check_scripts(command).err().map(|error| error.to_string())
    };
    for name in ["repo/notes.md", "repo/out.sh", "repo/.claude/hooks/log.json", "repo/other.py"] {
        assert_eq!(changed(name), None, "{name}");
    }
    let advice =
        "has changed since this project was trusted; review it, run `prill trust` and start prill again";
    for name in [".claude/hooks/a.py", ".claude/hooks/lib/json.py", "later", "large"] {
        assert_eq!(changed(&format!("repo/{name}")), Some(format!("`{name}` {advice}")));
    }
    assert_eq!(changed("outside"), Some(format!("`link` {advice}")));
}

#[test]
fn a_key_command_and_paths_start_at_the_root() {
    let text = "app: {api_key_command: sh key}\nproviders: [{name: p, api_key_command: sh key}]\n\
                sandbox: {writable: [out, ~/cache]}";
    let machine = Machine::new().file(PROJECT, text).file("repo/key", "echo 1").cwd("repo/deep").trusted();
    let config = machine.config();
    let command = format!("cd {} || exit; sh key", config.project.display());
    let expected = json!({
        "app": {"api_key_command": command},
        "providers": [{"name": "p", "api_key_command": command}],
        "sandbox": {"writable": [machine.root.join("repo/out"), machine.root.join("user/cache")]},
    });
    assert_eq!(config.settings, settings(expected));
    let machine = machine.file("repo/key", "echo 2");
    assert_eq!(machine.state(), TrustState::Changed);
    assert!(config.trust().check_scripts(&command).is_err());
    assert_eq!(config.trust().check_scripts("sh ./key"), Ok(()));
}

#[test]
fn rules_and_hidden_paths_add_to_the_users() {
    let [own, allow, deny] =
        ["warn", "allow", "deny"].map(|action| json!({"pattern": action, "action": action}));
    let user = json!({"approval": {"rules": [own]}, "sandbox": {"hide": ["/own"]}});
    let project =
        json!({"approval": {"rules": [allow, deny]}, "sandbox": {"hide": ["/more"], "mode": "read-only"}});
    let machine = Machine::with_settings(user.to_string()).file(PROJECT, project.to_string());
    let sandbox = settings(json!({"sandbox": {"hide": ["/own", "/more"], "mode": "read-only"}})).sandbox;
    assert_eq!((machine.rules(), &machine.load().0.settings.sandbox), (json!([own, deny]), &sandbox));
    let machine = machine.trusted();
    assert_eq!((machine.rules(), &machine.config().settings.sandbox), (json!([own, allow, deny]), &sandbox));
    let machine = machine.set(&["approval.rules=[]"]);
    assert_eq!(machine.rules(), json!([allow, deny]));

    let emptied =
        Machine::with_settings(user.to_string()).file(PROJECT, "approval: {rules: }\nsandbox: {hide: []}");
    assert_eq!(emptied.config().settings, settings(user));
}

#[test]
fn a_projects_question_never_outranks_the_users_denial() {
    let denial = json!({"tool_name": "run_command", "pattern": "rm *", "action": "deny"});
    let user = json!({"approval": {"rules": [denial]}}).to_string();
    let ask = |tool, pattern| json!({"tool_name": tool, "pattern": pattern, "action": "require_approval"});
    let with = |rule: &Value| {
        Machine::with_settings(&user).file(PROJECT, json!({"approval": {"rules": [rule]}}).to_string())
    };
    let reason = "a `require_approval` rule here was ignored, because it could outrank a denial of yours; \
                  to have it, copy it to your own settings";
    for rule in [ask("run_command", "rm -rf *"), ask("shell", "r* -rf /*"), ask("bash", "/bin/rm -r *")] {
        let machine = with(&rule);
        assert_eq!(machine.load().1, [format!("Warning {PROJECT}:1: {reason}.")]);
        assert_eq!(machine.with_hook("true").trusted().rules(), json!([denial]));
    }
    for rule in [ask("shell", "git push *"), ask("edit_file", "*")] {
        assert_eq!(with(&rule).rules(), json!([denial, rule]));
        assert_eq!(with(&rule).set(&["approval.default_mode=deny"]).rules(), json!([denial]));
    }
}

#[test]
fn a_home_that_cannot_be_written_is_named() {
    let machine = Machine::new().with_hook("true").file("user/.prill/projects", "");
    let error = machine.load().0.grant_trust().unwrap_err().to_string();
    let advice = "trust cannot be changed (not a directory); check the folder's permissions and free space.";
    assert_eq!(error.split_once("/trust: ").unwrap().1, advice);
}
