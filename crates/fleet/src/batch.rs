//! What the server is told, which is only hashes and numbers, and which trial goes out next.

use std::collections::VecDeque;

use prill_trials::TrialSpec;
use serde::{Deserialize, Serialize};

use crate::artifacts::Digest;
use crate::{Artifacts, FleetError};

/// An activity adds at most six events to a history. The server warns at 10,240 and stops at 51,200.
pub(crate) const ACTIVITIES_IN_A_RUN: usize = 1000;

/// The trials of one submission. It is kept in the store.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub prill_version: String,
    pub trials: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Listed {
    pub spec: TrialSpec,
    pub task: Digest,
}

impl Manifest {
    pub async fn fetch(artifacts: &Artifacts, digest: &Digest) -> Result<Self, FleetError> {
        serde_json::from_slice(&artifacts.get(digest).await?).map_err(|_| {
            FleetError::Invalid(
                "The trials come from another version of prill; use one everywhere.".to_owned(),
            )
        })
    }
}

/// An activity's input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub manifest: Digest,
    pub index: usize,
    pub retries_left: u32,
}

/// An activity's output.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub result: Digest,
    pub is_error: bool,
    pub spent_usd: f64,
}

impl Report {
    /// A pass, a fail and a timeout are answers. Only an error is tried again.
    pub(crate) fn settles(&self, order: &Order) -> bool {
        !self.is_error || order.retries_left == 0
    }
}

/// The workflow's input, and all that one run hands to the next.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Batch {
    pub manifest: Digest,
    pub trials: usize,
    pub window: usize,
    pub retries: u32,
    pub lost_after_seconds: u64,
    pub usd_left: Option<f64>,
    pub next: usize,
    /// Each trial that ended in an error, with the retries that are left after its next.
    pub again: VecDeque<(usize, u32)>,
}

impl Batch {
    pub(crate) fn take(&mut self) -> Option<Order> {
        let (index, retries_left) = self.again.pop_front().or_else(|| {
            let index = (self.next < self.trials).then_some(self.next)?;
            self.next += 1;
            Some((index, self.retries))
        })?;
        Some(Order { manifest: self.manifest.clone(), index, retries_left })
    }

    pub(crate) fn note(&mut self, order: &Order, report: &Report) {
        self.usd_left = self.usd_left.map(|left| left - report.spent_usd);
        if !report.settles(order) {
            self.again.push_back((order.index, order.retries_left - 1));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.next == self.trials && self.again.is_empty()
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.usd_left.is_some_and(|left| left <= 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_errors_are_tried_again_and_every_try_is_paid_for() {
        let mut batch = Batch {
            manifest: Digest::of(b""),
            trials: 3,
            window: 1,
            retries: 2,
            lost_after_seconds: 30,
            usd_left: Some(5.0),
            next: 0,
            again: VecDeque::new(),
        };
        let mut taken = Vec::new();
        while let Some(order) = batch.take() {
            assert!(!batch.is_spent());
            batch.note(
                &order,
                &Report { result: Digest::of(b""), is_error: order.index == 1, spent_usd: 1.0 },
            );
            taken.push((order.index, order.retries_left));
            batch = serde_json::from_str(&serde_json::to_string(&batch).unwrap()).unwrap();
        }
        assert_eq!(taken, [(0, 2), (1, 2), (1, 1), (1, 0), (2, 2)]);
        assert!(batch.is_empty() && batch.is_spent());
    }
}
