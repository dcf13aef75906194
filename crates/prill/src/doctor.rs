//! `prill doctor`: checks all that a turn depends on, and says how to mend what fails.

use prill_config::{Config, Problem, Severity};
use prill_providers::{Finding, Status};
use prill_terminal::{Console, table};

use crate::arguments::Options;
use crate::failure::Failure;
use crate::settings;

pub async fn doctor(options: &Options, console: &mut Console) -> Result<u8, Failure> {
    let (config, problems) = settings::examine(options)?;
    let mut findings = settings_findings(&problems);
    let can_start = !has_failure(&findings);
    findings.push(database(options, &config));
    // With broken settings, the key might go to a server that the user did not mean.
    if can_start {
        findings.extend(prill_providers::diagnose(&config, &options.choice()).await);
        findings.extend(prill_runtime::diagnose_mcp(&config).await);
    }

    if options.json {
        console.print_json(&findings);
    } else {
        console.print(&table(findings.iter().flat_map(rows)));
    }
    Ok(has_failure(&findings).into())
}

fn settings_findings(problems: &[Problem]) -> Vec<Finding> {
    if problems.is_empty() {
        return vec![Finding::new("settings", Status::Ok, "They load without a problem.")];
    }
    let status =
        |problem: &Problem| if problem.severity == Severity::Error { Status::Fail } else { Status::Warn };
    problems.iter().map(|problem| Finding::new("settings", status(problem), problem)).collect()
}

fn database(options: &Options, config: &Config) -> Finding {
    let path = settings::database(options, config);
    match prill_runtime::open_store(&path).and_then(|store| store.list(None, Some(1))) {
        Ok(_) => Finding::new("database", Status::Ok, format!("{} opens.", path.display())),
        Err(error) => Finding::new("database", Status::Fail, error),
    }
}

fn has_failure(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.status == Status::Fail)
}

fn rows(finding: &Finding) -> Vec<[String; 3]> {
    let status = match finding.status {
        Status::Ok => "ok",
        Status::Warn => "warn",
        Status::Fail => "FAIL",
    };
    let remedy = finding.remedy.iter().map(|remedy| [String::new(), String::new(), format!("→ {remedy}")]);
    [[status.to_owned(), finding.topic.to_owned(), finding.detail.clone()]]
        .into_iter()
        .chain(remedy)
        .collect()
}
