//! A workflow's history as it grows, over all of its runs. Reading it needs no worker.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use prill_protocol::Ending;
use serde::de::DeserializeOwned;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request};
use temporalio_common::protos::temporal::api::common::v1::{Payloads, WorkflowExecution};
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::workflowservice::v1::GetWorkflowExecutionHistoryRequest;

use crate::batch::{Order, Report};
use crate::server::is_passing;
use crate::workflow::Closing;
use crate::{FleetError, Server};

const PAUSE: Duration = Duration::from_secs(1);
const WORKERS_LOST: &str = "Every worker that took the trial was lost; check their memory and their output.";

pub(crate) enum News {
    Reported(Order, Report),
    /// No worker could deliver a result, not even an error.
    GivenUp(Order, String),
    Closed(Ending),
}

pub(crate) struct History<'a> {
    server: &'a Server,
    execution: WorkflowExecution,
    page: Vec<u8>,
    unread: VecDeque<HistoryEvent>,
    /// By the event that scheduled each.
    pending: HashMap<i64, Order>,
}

impl<'a> History<'a> {
    pub fn new(server: &'a Server, workflow_id: String, run_id: String) -> Self {
        let (page, unread, pending) = Default::default();
        Self { server, execution: WorkflowExecution { workflow_id, run_id }, page, unread, pending }
    }

    pub async fn next(&mut self) -> Result<News, FleetError> {
        loop {
            match self.unread.pop_front() {
                Some(event) => {
                    if let Some(news) = self.read(event)? {
                        return Ok(news);
                    }
                }
                None => self.fetch().await?,
            }
        }
    }

    /// Outlasts a restart of the server.
    async fn fetch(&mut self) -> Result<(), FleetError> {
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: self.server.namespace.clone(),
            execution: Some(self.execution.clone()),
            next_page_token: self.page.clone(),
            wait_new_event: true,
            ..Default::default()
        };
        match self.server.client.clone().get_workflow_execution_history(Request::new(request)).await {
            Ok(answer) => {
                let answer = answer.into_inner();
                self.page = answer.next_page_token;
                self.unread = answer.history.unwrap_or_default().events.into();
            }
            Err(status) if is_passing(&status) => tokio::time::sleep(PAUSE).await,
            Err(status) if status.code() == Code::NotFound => {
                return Err(FleetError::Failed(
                    "Temporal no longer knows of these trials; run the same command again.".to_owned(),
                ));
            }
            Err(status) => return Err(self.server.refusal(&status)),
        }
        Ok(())
    }

    fn read(&mut self, event: HistoryEvent) -> Result<Option<News>, FleetError> {
        use Attributes::*;
        Ok(match event.attributes {
            Some(ActivityTaskScheduledEventAttributes(it)) => {
                self.pending.insert(event.event_id, decode(it.input)?);
                None
            }
            Some(ActivityTaskCompletedEventAttributes(it)) => {
                let report = decode(it.result)?;
                self.pending.remove(&it.scheduled_event_id).map(|order| News::Reported(order, report))
            }
            Some(ActivityTaskFailedEventAttributes(it)) => {
                self.give_up(it.scheduled_event_id, message(it.failure))
            }
            Some(ActivityTaskTimedOutEventAttributes(it)) => {
                self.give_up(it.scheduled_event_id, WORKERS_LOST.to_owned())
            }
            Some(WorkflowExecutionContinuedAsNewEventAttributes(it)) => {
                *self = Self::new(self.server, self.execution.workflow_id.clone(), it.new_execution_run_id);
                None
            }
            Some(WorkflowExecutionCompletedEventAttributes(it)) => {
                let Closing { is_capped } = decode(it.result)?;
                Some(News::Closed(if is_capped { Ending::Capped } else { Ending::Complete }))
            }
            Some(WorkflowExecutionTimedOutEventAttributes(_)) => Some(News::Closed(Ending::Capped)),
            Some(
                WorkflowExecutionCanceledEventAttributes(_) | WorkflowExecutionTerminatedEventAttributes(_),
            ) => Some(News::Closed(Ending::Cancelled)),
            Some(WorkflowExecutionFailedEventAttributes(it)) => {
                return Err(FleetError::Failed(format!(
                    "The workflow failed ({}); check that the workers run this version of prill.",
                    message(it.failure)
                )));
            }
            _ => None,
        })
    }

    fn give_up(&mut self, scheduled: i64, reason: String) -> Option<News> {
        self.pending.remove(&scheduled).map(|order| News::GivenUp(order, reason))
    }
}

fn message(failure: Option<Failure>) -> String {
    prill_text::one_line(&failure.unwrap_or_default().message, 500)
}

fn decode<T: DeserializeOwned>(payloads: Option<Payloads>) -> Result<T, FleetError> {
    let payload = payloads.unwrap_or_default().payloads.pop().unwrap_or_default();
    serde_json::from_slice(&payload.data).map_err(|_| {
        FleetError::Failed(
            "A worker's answer cannot be read; use one version of prill everywhere.".to_owned(),
        )
    })
}
