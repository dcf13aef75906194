//! `/mode`, `/approval` and `/shell`.

use super::{Said, choices};
use crate::gate::Guards;

pub(super) fn mode(guards: &Guards, argument: Option<&str>) -> Said {
    let policy = &guards.policy;
    if let Some(name) = argument {
        let mode = policy.switch_mode(name.strip_prefix("switch ").unwrap_or(name))?;
        return Ok(format!("Mode: {}. {}", mode.name, mode.description));
    }
    let current = policy.mode().name;
    Ok(choices(policy.modes().into_iter().map(|mode| (mode.name == current, mode.name, mode.description))))
}

pub(super) fn approval(guards: &Guards, arguments: &str) -> Said {
    match arguments {
        "" | "show" => Ok(guards.policy.show()),
        _ => Ok(guards.policy.set(arguments.strip_prefix("set ").unwrap_or_default())?),
    }
}

pub(super) async fn shell(guards: &Guards, argument: Option<&str>) -> Said {
    let Some(wanted) = argument else {
        let shells = guards.host.shells().await.into_iter();
        return Ok(choices(
            shells.map(|shell| (shell.is_current, shell.name, shell.path.display().to_string())),
        ));
    };
    let wanted = wanted.strip_prefix("use ").unwrap_or(wanted).trim();
    let shell = guards.host.use_shell(Some(wanted).filter(|wanted| *wanted != "auto")).await?;
    Ok(format!("New commands run in {}.", shell.path.display()))
}
