//! The flags of `prill bench trial --engine temporal` and `prill bench worker`, which every build has.

#[cfg(feature = "fleet")]
mod temporal;
// Compiled either way, so that one run of clippy sees both.
#[cfg_attr(feature = "fleet", expect(dead_code))]
mod without;

use clap::{Args, ValueEnum};
#[cfg(feature = "fleet")]
pub use temporal::{submit, work};
#[cfg(not(feature = "fleet"))]
pub use without::{submit, work};

use crate::failure::Failure;

#[derive(Debug, Args)]
#[command(next_help_heading = "On other machines")]
pub struct EngineOptions {
    /// Where the trials run. With temporal, -j is for all workers together, and is 100 if not given
    #[arg(long, default_value = "local")]
    engine: Engine,
    #[command(flatten)]
    place: Place,
    /// Hand a trial out again when its worker has been silent for so long [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(5..=86_400))]
    lost_after: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Engine {
    Local,
    Temporal,
}

#[derive(Debug, Args)]
pub struct WorkerOptions {
    /// Trials at once; give 1 with a local model [default: half the processors]
    #[arg(short = 'j', long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    concurrency: Option<u16>,
    #[command(flatten)]
    place: Place,
}

#[derive(Debug, Default, PartialEq, Args)]
struct Place {
    /// A folder that every machine has, or s3://BUCKET/PREFIX [default: PRILL_ARTIFACTS]
    #[arg(long, value_name = "STORE")]
    artifacts: Option<String>,
    /// Temporal's server [default: TEMPORAL_ADDRESS, or localhost:7233]
    #[arg(long, value_name = "HOST:PORT")]
    address: Option<String>,
    /// Temporal's namespace [default: TEMPORAL_NAMESPACE, or default]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The queue that the workers share [default: PRILL_QUEUE, or prill]
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Reach Temporal over TLS
    #[arg(long)]
    tls: bool,
}

impl EngineOptions {
    /// Fails if the flags cannot be followed, so that nothing runs here that was meant for workers.
    pub fn is_remote(&self) -> Result<bool, Failure> {
        match self.engine {
            Engine::Temporal if cfg!(feature = "fleet") => Ok(true),
            Engine::Temporal => Err(not_built()),
            Engine::Local if self.place == Place::default() && self.lost_after.is_none() => Ok(false),
            Engine::Local => Err(Failure::usage(
                "--artifacts, --address, --namespace, --queue, --tls and --lost-after are for workers on other \
                 machines; add --engine temporal",
            )),
        }
    }
}

fn not_built() -> Failure {
    Failure::usage(
        "this prill was built without Temporal; in its source, run `cargo install --locked --path crates/prill \
         --features fleet`",
    )
}
