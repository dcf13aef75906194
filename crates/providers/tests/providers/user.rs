use std::fs;

use prill_config::{Config, Connection, Credentials, Home, LoadOptions};
use prill_llm::{Auth, Delta, Endpoint, LlmError, Model, Request};
use prill_protocol::{Message, Secret, UserMessage};
use prill_providers::{Choice, ProviderError, Resolved, resolve};
use prill_testkit::Server;
use tempfile::TempDir;

/// Someone with a home, a project and variables, who looks for servers on no port unless told to.
pub struct User {
    folder: TempDir,
    env: Vec<(String, String)>,
    overrides: Vec<String>,
}

impl User {
    /// `env` is `NAME=value` pairs, a space apart.
    pub fn new(env: &str, settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let overrides = ["discovery.ports=[]", "retry.max_attempts=1"].map(str::to_owned).into();
        let user = Self { folder, env: Vec::new(), overrides };
        let home = user.path("home");
        let user = user.var("HOME", &home).var("AWS_EC2_METADATA_DISABLED", "true");
        user.write("project/.git/HEAD", "");
        user.write("home/.prill/config.yaml", settings);
        env.split_whitespace()
            .map(|pair| pair.split_once('=').unwrap())
            .fold(user, |user, (name, value)| user.var(name, value))
    }

    pub fn var(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn set(mut self, assignment: &str) -> Self {
        self.overrides.push(assignment.to_owned());
        self
    }

    pub fn beside(self, servers: &[&Server]) -> Self {
        self.set(&format!(
            "discovery.ports={:?}",
            servers.iter().map(|server| server.port()).collect::<Vec<_>>()
        ))
    }

    pub fn connected(self, provider: &str, connection: Connection) -> Self {
        Credentials::save(&Home::at(self.path("home/.prill")), provider, connection).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn trust_project(&self) {
        prill_config::load(&self.options()).0.grant_trust().unwrap();
    }

    fn options(&self) -> LoadOptions {
        LoadOptions {
            cwd: self.path("project").into(),
            env: self.env.iter().cloned().collect(),
            config_file: None,
            overrides: self.overrides.clone(),
        }
    }

    pub fn config(&self) -> Config {
        let (config, problems) = prill_config::load(&self.options());
        assert!(problems.is_empty(), "{problems:?}");
        config
    }

    /// `flags` is such as `--provider groq -m x`.
    pub async fn resolve(&self, flags: &str) -> Result<Resolved, ProviderError> {
        let value = |flag| flags.split(' ').skip_while(|word| *word != flag).nth(1).map(str::to_owned);
        resolve(&self.config(), &Choice { provider: value("--provider"), model: value("-m") }).await
    }

    pub async fn endpoint(&self, flags: &str) -> Endpoint {
        self.resolve(flags).await.unwrap().model.endpoint().clone()
    }

    /// `provider/model wire url key`, or the error after its exit code.
    pub async fn gets(&self, flags: &str) -> String {
        let resolved = match self.resolve(flags).await {
            Ok(resolved) => resolved,
            Err(error) => return format!("{}: {error}", if error.is_bad_settings() { 2 } else { 1 }),
        };
        let Endpoint { provider, model, wire, base_url, auth, .. } = resolved.model.endpoint();
        let key = match auth {
            Auth::None => "-",
            Auth::Key(key) => key.expose(),
            Auth::Signed(_) => "signed",
        };
        format!("{provider}/{model} {} {base_url} {key}", wire.name())
    }
}

/// Each case is four lines: variables, settings, flags, and what `User::gets`. `-` is nothing.
pub async fn check(cases: &str) {
    let lines: Vec<_> = cases.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let (cases, []) = lines.as_chunks::<4>() else { panic!("a case is not four lines") };
    let mut wrong = Vec::new();
    for case in cases {
        let [env, settings, flags, expected] = case.map(|line| if line == "-" { "" } else { line });
        let got = User::new(env, settings).gets(flags).await;
        if got != expected {
            wrong.push(format!("{}\n{got}", case.join("\n")));
        }
    }
    assert!(wrong.is_empty(), "each is followed by what it got:\n{}", wrong.join("\n\n"));
}

pub fn connection(key: &str, url: &str, model: &str) -> Connection {
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Connection { api_key: given(key).map(Secret::new), base_url: given(url), model: given(model) }
}

pub async fn ask(model: &dyn Model) -> (Result<String, LlmError>, Vec<Delta>) {
    let messages = [Message::User(UserMessage::from_text("hi"))];
    let mut deltas = Vec::new();
    let request = Request { system: "", tools: &[], messages: &messages, cache_key: "test" };
    let reply = model.reply(request, &mut |delta| deltas.push(delta)).await;
    (reply.map(|reply| reply.text()), deltas)
}
