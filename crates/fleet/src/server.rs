//! The connection to Temporal, and its faults in plain words.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use prill_config::Environment;
use prill_text::one_line;
use temporalio_client::errors::ClientConnectError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request, Status};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions};
use temporalio_common::envconfig::{ConfigError, LoadClientConfigProfileOptions, load_client_config_profile};
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueType;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeTaskQueueRequest;

use crate::FleetError;
use crate::error::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const WATCH_INTERVAL: Duration = Duration::from_secs(10);

/// Flags, which win over Temporal's own variables and settings file.
#[derive(Debug, Default)]
pub struct ServerChoice {
    pub address: Option<String>,
    pub namespace: Option<String>,
    pub tls: bool,
    pub queue: String,
}

pub struct Server {
    pub(crate) client: Client,
    pub(crate) namespace: String,
    pub(crate) queue: String,
    address: String,
}

impl Server {
    pub async fn connect(choice: ServerChoice, env: &Environment) -> Result<Self, FleetError> {
        let (options, namespace) = settings(&choice, env)?;
        let target = &options.target;
        let port = target.port_or_known_default().unwrap_or_default();
        let address = format!("{}:{port}", target.host_str().unwrap_or_default());
        let connection = match tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(options)).await {
            Ok(Ok(connection)) => connection,
            Ok(Err(ClientConnectError::SystemInfoCallError(status))) => {
                return Err(refusal(&address, &status));
            }
            Ok(Err(ClientConnectError::InvalidHeaders(_))) => {
                return Err(bad_settings("a header is invalid"));
            }
            Ok(Err(error)) => return Err(unreachable(&address, &root_cause(&error))),
            Err(_) => return Err(unreachable(&address, "timed out")),
        };
        let client = Client::new(connection, ClientOptions::new(namespace.clone()).build())
            .map_err(|error| bad_settings(&error.to_string()))?;
        let server = Self { client, namespace, queue: choice.queue, address };
        match server.has_workers().await {
            Ok(_) => Ok(server),
            Err(status) if status.code() == Code::NotFound => Err(FleetError::Invalid(format!(
                "Temporal at {} has no namespace {}; check --namespace, or create it.",
                server.address, server.namespace
            ))),
            Err(status) => Err(server.refusal(&status)),
        }
    }

    /// As in "the queue prill at localhost:7233".
    pub fn place(&self) -> String {
        format!("the queue {} at {}", self.queue, self.address)
    }

    /// A worker that is full asks for no trials, but it still asks for workflow tasks.
    async fn has_workers(&self) -> Result<bool, Status> {
        let request = DescribeTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: Some(TaskQueue { name: self.queue.clone(), ..Default::default() }),
            task_queue_type: TaskQueueType::Workflow.into(),
            ..Default::default()
        };
        let answer = self.client.clone().describe_task_queue(Request::new(request)).await?;
        Ok(!answer.into_inner().pollers.is_empty())
    }

    /// Says why nothing is happening whenever that changes, and when it is over.
    pub(crate) async fn watch(&self, needs_workers: bool, say: impl Fn(String)) -> Infallible {
        let mut said = None;
        loop {
            let trouble = match self.has_workers().await {
                Ok(false) if needs_workers => Some(format!(
                    "No worker is on {}, so the trials wait; start one with `prill bench worker`.",
                    self.place()
                )),
                Ok(_) => None,
                Err(status) if is_passing(&status) => {
                    Some(format!("Temporal at {} has stopped answering; prill keeps trying.", self.address))
                }
                Err(status) => Some(self.refusal(&status).to_string()),
            };
            if trouble != said {
                say(trouble.clone().unwrap_or_else(|| format!("Work goes on at {}.", self.place())));
                said = trouble;
            }
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    }

    pub(crate) fn refusal(&self, status: &Status) -> FleetError {
        refusal(&self.address, status)
    }
}

/// Whether the same request may well succeed later.
pub(crate) fn is_passing(status: &Status) -> bool {
    use Code::*;
    matches!(
        status.code(),
        Unavailable | Unknown | Internal | Cancelled | DeadlineExceeded | ResourceExhausted
    )
}

fn settings(choice: &ServerChoice, env: &Environment) -> Result<(ConnectionOptions, String), FleetError> {
    let names = env.names().filter(|name| name.starts_with("TEMPORAL_"));
    let mut variables: HashMap<_, _> =
        names.filter_map(|name| Some((name.to_owned(), env.get(name)?.to_owned()))).collect();
    let flags = [
        ("TEMPORAL_ADDRESS", choice.address.clone()),
        ("TEMPORAL_NAMESPACE", choice.namespace.clone()),
        ("TEMPORAL_TLS", choice.tls.then(|| "true".to_owned())),
    ];
    variables.extend(flags.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    let invalid = |error| match error {
        // A parser's message quotes the line, which may hold a key.
        ConfigError::LoadError(cause) if !cause.is::<std::io::Error>() => {
            bad_settings("temporal.toml is invalid")
        }
        ConfigError::LoadError(cause) => bad_settings(&format!("a file that they name: {cause}")),
        error => bad_settings(&error.to_string()),
    };
    let profile = load_client_config_profile(LoadClientConfigProfileOptions::default(), Some(&variables))
        .map_err(invalid)?;
    let namespace = profile.namespace.clone().unwrap_or_else(|| "default".to_owned());
    Ok((ConnectionOptions::try_from(profile).map_err(invalid)?, namespace))
}

fn bad_settings(cause: &str) -> FleetError {
    FleetError::Invalid(format!(
        "Temporal's settings cannot be used ({cause}); check --address, the TEMPORAL_ variables and temporal.toml."
    ))
}

fn unreachable(address: &str, cause: &str) -> FleetError {
    FleetError::Failed(format!(
        "No Temporal server answers at {address} ({}); start one with `temporal server start-dev`, or check \
         --address and --tls.",
        one_line(cause, 200)
    ))
}

fn refusal(address: &str, status: &Status) -> FleetError {
    let cause = one_line(status.message(), 200);
    let next = match status.code() {
        Code::Unauthenticated | Code::PermissionDenied => "check TEMPORAL_API_KEY and --namespace",
        _ if is_passing(status) => return unreachable(address, &cause),
        _ => "check --address, --namespace and --queue",
    };
    FleetError::Failed(format!("Temporal at {address} refused ({cause}); {next}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loaded(file: &str, choice: &ServerChoice, variables: &[(&str, &str)]) -> Result<String, FleetError> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("temporal.toml");
        std::fs::write(&path, file).unwrap();
        let env =
            variables.iter().copied().chain([("TEMPORAL_CONFIG_FILE", path.to_str().unwrap())]).collect();
        let (options, namespace) = settings(choice, &env)?;
        Ok(format!("{} {namespace} {:?}", options.target, options.api_key))
    }

    #[test]
    fn flags_win_over_variables_and_those_over_the_file() {
        let file = "[profile.default]\naddress = 'file.test:1'\nnamespace = 'filed'\n";
        let variables = [("TEMPORAL_ADDRESS", "variable.test:2"), ("TEMPORAL_API_KEY", "k")];
        let flags = ServerChoice { address: Some("flag.test:3".into()), tls: true, ..Default::default() };
        let none = ServerChoice::default();
        assert_eq!(loaded("", &none, &[]).unwrap(), "http://localhost:7233/ default None");
        assert_eq!(loaded(file, &none, &[]).unwrap(), "http://file.test:1/ filed None");
        assert_eq!(loaded(file, &none, &variables).unwrap(), "https://variable.test:2/ filed Some(\"k\")");
        assert_eq!(loaded(file, &flags, &variables[..1]).unwrap(), "https://flag.test:3/ filed None");
    }

    #[test]
    fn a_broken_file_is_not_quoted() {
        let refusal = loaded("api_key = private", &ServerChoice::default(), &[]).unwrap_err().to_string();
        assert!(refusal.contains("temporal.toml is invalid") && !refusal.contains("private"), "{refusal}");
    }
}
