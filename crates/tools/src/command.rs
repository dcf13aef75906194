//! `run_command` and `process`.

use std::time::Duration;

use prill_agent::{Action, ToolError, ToolOutput};
use prill_host::{
    CommandRequest, HostError, Obstacle, Output, ProcessAction, ProcessId, ProcessInfo, Report, Status, Wait,
};
use prill_protocol::{Effect, Intent, Reach};
use prill_text::{byte_size, counted, one_line, shell_line, shell_word};
use serde_json::Value;

use crate::arguments::{Args, Names, invalid};
use crate::reach;
use crate::toolbox::{Kit, failed};

const COMMAND: Names = &["command", "cmd", "script", "code"];
const FOLDER: Names = &["cwd", "workdir", "working_directory", "directory", "dir_path"];
const TIMEOUT: Names = &["timeout", "timeout_seconds", "timeout_secs"];
const TIMEOUT_MS: Names = &["timeout_ms"];
const BACKGROUND: Names = &["background", "run_in_background", "is_background"];
const ACTION: Names = &["action"];
const ID: Names = &["id", "process_id", "pid", "session_id", "shell_id"];
const WAIT: Names = &["wait", "timeout", "seconds"];
const INPUT: Names = &["input", "text", "chars", "data", "stdin"];
const CLOSE: Names = &["close", "eof"];

/// Linux takes no longer argument.
const MAX_COMMAND_BYTES: usize = 120 << 10;
const MAX_INPUT_BYTES: usize = 1 << 20;
const MAX_SECONDS: f64 = 4.0 * 3600.0;
const MAX_TITLE_CHARS: usize = 200;

pub async fn run_command(kit: Kit, args: Args) -> Result<Action, ToolError> {
    let command = command_line(&args)?;
    let background = args.flag(BACKGROUND)?;
    let in_ms = args.number(TIMEOUT_MS)?.map(|ms| Duration::from_secs_f64((ms / 1000.0).min(MAX_SECONDS)));
    let timeout = args.number(TIMEOUT)?.map(duration).or(in_ms).unwrap_or(kit.options.command_timeout);
    let title = one_line(&command, MAX_TITLE_CHARS);
    let (escalation, reason) = reach::escalation(&args)?.unzip();
    let reach = reach::of_command(&kit, escalation, reason.unwrap_or_default()).await;
    let intent = Intent { title, effect: Effect::Command { command: command.clone(), background }, reach };
    let request = CommandRequest { command, limits: kit.limits(), escalation };

    Ok(Action::new(intent, move |context| async move {
        if background {
            let (id, report) = kit.host.start(request).await.map_err(failed)?;
            return Ok(show_process(id, report));
        }
        let report =
            kit.host.run(request, timeout, &*context.on_output, &context.cancel).await.map_err(failed)?;
        let text = show_output(report.output);
        let output = match report.status {
            Status::Exited(0) if text.is_empty() => {
                ToolOutput::text("The command succeeded, with no output.")
            }
            Status::Exited(0) => ToolOutput::text(text),
            Status::TimedOut => {
                let or_else = if kit.options.lean { "" } else { ", or run it in the background" };
                let seconds = timeout.as_secs_f64();
                let note = format!("Killed after {seconds} s. If it needs longer, raise `timeout`{or_else}.");
                ToolOutput::error(with_note(text, &note))
            }
            status => ToolOutput::error(with_note(text, &format!("The command {}.", describe(status)))),
        };
        Ok(with_obstacle(output, report.obstacle))
    }))
}

pub async fn process(kit: Kit, args: Args) -> Result<Action, ToolError> {
    let verb = args.filled_text(ACTION)?.to_lowercase();
    let action = match verb.as_str() {
        "list" => return Ok(list_processes(kit)),
        "poll" | "read" | "output" | "status" | "wait" => ProcessAction::Poll(
            args.number(WAIT)?.map_or(Wait::ForOutput, |wait| Wait::ForExit(duration(wait))),
        ),
        "write" | "send" | "input" => write_action(&args)?,
        "stop" | "kill" | "terminate" => ProcessAction::Stop,
        _ => return Err(invalid(ACTION, "must be poll, write, stop or list")),
    };
    let id = args.count(ID)?.ok_or_else(|| invalid(ID, "is missing"))?;
    let id = ProcessId::try_from(id).map_err(|_| invalid(ID, "is too large"))?;
    let processes = kit.host.started().await.map_err(failed)?;
    let process = processes.into_iter().find(|process| process.id == id);
    let ProcessInfo { command, escalation, .. } =
        process.ok_or(HostError::NoSuchProcess(id)).map_err(failed)?;
    let title = one_line(&format!("{verb} {id}: {command}"), MAX_TITLE_CHARS);
    let (effect, reach) = match &action {
        ProcessAction::Write { input, .. } => {
            let reach = reach::of_command(&kit, escalation, "the process was started with `escalate`".into());
            (Effect::ProcessInput { command, input: input.clone() }, reach.await)
        }
        ProcessAction::Poll(_) | ProcessAction::Stop => (Effect::Internal, Reach::Confined),
    };
    Ok(Action::new(Intent { title, effect, reach }, move |context| async move {
        Ok(show_process(id, kit.host.control(id, action, &context.cancel).await.map_err(failed)?))
    }))
}

fn write_action(args: &Args) -> Result<ProcessAction, ToolError> {
    let then_close = args.flag(CLOSE)?;
    let mut input =
        if then_close { args.optional_text(INPUT)?.unwrap_or_default() } else { args.text(INPUT)? };
    if input.len() > MAX_INPUT_BYTES {
        return Err(invalid(INPUT, &format!("is larger than {}", byte_size(MAX_INPUT_BYTES as u64))));
    }
    let only_closes = then_close && input.is_empty();
    if !only_closes && !input.ends_with('\n') {
        input.push('\n');
    }
    Ok(ProcessAction::Write { input, then_close })
}

fn list_processes(kit: Kit) -> Action {
    let intent = Intent { title: "list".into(), effect: Effect::Internal, reach: Reach::Confined };
    Action::new(intent, move |_| async move {
        let processes = kit.host.processes().await.map_err(failed)?;
        let lines = processes.iter().map(|process| {
            format!("Process {} {}: {}", process.id, describe(process.status), one_line(&process.command, 80))
        });
        let text = lines.collect::<Vec<_>>().join("\n");
        Ok(ToolOutput::text(if text.is_empty() { "There are no background processes." } else { &text }))
    })
}

fn command_line(args: &Args) -> Result<String, ToolError> {
    let line = match args.value(COMMAND) {
        Some(Value::Array(words)) => {
            let words: Option<Vec<&str>> = words.iter().map(Value::as_str).collect();
            shell_line(&words.ok_or_else(|| invalid(COMMAND, "must be a string"))?)
        }
        _ => args.text(COMMAND)?,
    };
    if line.trim().is_empty() {
        return Err(invalid(COMMAND, "is empty"));
    }
    if line.contains('\0') {
        return Err(invalid(COMMAND, "has a NUL character in it"));
    }
    if line.len() > MAX_COMMAND_BYTES {
        let limit = byte_size(MAX_COMMAND_BYTES as u64);
        return Err(invalid(COMMAND, &format!("is longer than {limit}; write it to a script and run that")));
    }
    // Ignoring the folder would run the command in the wrong place. This way an approval shows it.
    Ok(match args.optional_text(FOLDER)?.filter(|folder| folder != ".") {
        Some(folder) => format!("cd -- {} || exit\n{line}", quote_path(&folder)),
        None => line,
    })
}

fn quote_path(path: &str) -> String {
    path.strip_prefix("~/").map_or_else(|| shell_word(path), |rest| format!("~/{}", shell_word(rest)))
}

/// Some agents count in milliseconds, and their round numbers are unlikely as seconds.
fn duration(number: f64) -> Duration {
    let is_milliseconds = number >= 5000.0 && number % 1000.0 == 0.0;
    Duration::from_secs_f64(if is_milliseconds { number / 1000.0 } else { number }.min(MAX_SECONDS))
}

fn describe(status: Status) -> String {
    match status {
        Status::Running => "is running".into(),
        Status::Exited(code) => format!("exited with code {code}"),
        Status::Signalled(signal) => format!("was ended by signal {signal}"),
        Status::TimedOut | Status::Stopped => "was stopped".into(),
    }
}

fn show_process(id: ProcessId, report: Report) -> ToolOutput {
    let text = show_output(report.output);
    let quiet = if text.is_empty() { " No new output." } else { "" };
    let text = with_note(text, &format!("Process {id} {}.{quiet}", describe(report.status)));
    let is_error = !matches!(report.status, Status::Running | Status::Exited(0) | Status::Stopped);
    with_obstacle(ToolOutput { is_error, ..ToolOutput::text(text) }, report.obstacle)
}

fn with_obstacle(mut output: ToolOutput, obstacle: Option<Obstacle>) -> ToolOutput {
    if let Some(obstacle) = obstacle {
        output.text = with_note(output.text, &reach::advice(&obstacle));
    }
    output
}

fn show_output(output: Output) -> String {
    let Some(omitted) = output.omitted else { return output.head };
    let rest = match omitted.saved {
        Some(saved) if saved.is_complete => format!("All the output is in {}", saved.path.display()),
        Some(saved) => format!("The output's start is in {}", saved.path.display()),
        None => "To see them, send the output to a file".into(),
    };
    let note = format!(
        "{} ({}) left out. {rest}",
        counted(omitted.lines as usize, "line"),
        byte_size(omitted.bytes)
    );
    format!("{}\n{}", with_note(output.head, &note), omitted.tail)
}

fn with_note(text: String, note: &str) -> String {
    let separator = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{text}{separator}[{note}]")
}
