//! What one hook said, by its exit code and its output.

use prill_config::HookEvent;
use serde_json::{Map, Value};

use crate::process::{Exit, Failure, MAX_OUTPUT_BYTES};

const BLOCKING_CODE: i32 = 2;
const MAX_STDERR_CHARS: usize = 500;

/// Weakest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Verdict {
    Allow,
    Ask,
    Block,
}

#[derive(Default)]
pub struct Answer {
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
    pub updated_input: Option<Map<String, Value>>,
    pub context: Option<String>,
    /// With its reason, if it gave one.
    pub stop: Option<Option<String>>,
    pub message: Option<String>,
}

pub fn read(event: HookEvent, exit: &Exit) -> Result<Answer, Failure> {
    let Exit { status, stdout, is_stdout_cut, stderr } = exit;
    let filled = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    match (status.code(), json(&prill_text::without_lone_surrogates(stdout))) {
        (Some(0), _) if *is_stdout_cut => Err(Failure::BadAnswer(format!(
            "it is longer than {} MiB; send other output to a file",
            MAX_OUTPUT_BYTES >> 20
        ))),
        (Some(0), Some(answer)) => from_json(event, &answer),
        (Some(0), None) if stdout.starts_with('{') => {
            Err(Failure::BadAnswer("it starts like JSON but is not; print one JSON object".to_owned()))
        }
        (Some(0), None) => {
            let is_context = matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit);
            Ok(Answer { context: filled(stdout).filter(|_| is_context), ..Answer::default() })
        }
        (Some(BLOCKING_CODE), answer) => {
            let reason = filled(stderr).or_else(|| from_json(event, &answer?).ok()?.reason);
            Ok(Answer { verdict: Some(Verdict::Block), reason, ..Answer::default() })
        }
        _ => Err(Failure::Status { status: *status, stderr: prill_text::one_line(stderr, MAX_STDERR_CHARS) }),
    }
}

/// A stray line of a script's, before its answer, must not turn a denial into silence.
fn json(stdout: &str) -> Option<Value> {
    let object = |text| serde_json::from_str::<Map<_, _>>(text).ok().map(Value::Object);
    let is_answer = |found: &Value| {
        ["hookSpecificOutput", "decision", "continue"].iter().any(|key| !found[key].is_null())
    };
    object(stdout).or_else(|| object(&stdout[stdout.rfind("\n{")?..]).filter(is_answer))
}

fn from_json(event: HookEvent, answer: &Value) -> Result<Answer, Failure> {
    let specific = &answer["hookSpecificOutput"];
    let request = &specific["decision"];
    let text =
        |value: &Value| value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);

    let forms = [
        (&answer["decision"], &answer["reason"]),
        (&specific["permissionDecision"], &specific["permissionDecisionReason"]),
        (&request["behavior"], &request["message"]),
    ];
    let (mut verdict, mut reason) = (None, None);
    for (word, why) in forms {
        let said = match word.as_str().map(str::to_lowercase).as_deref() {
            None if word.is_null() => continue,
            Some("allow" | "approve") => Verdict::Allow,
            Some("ask" | "defer") => Verdict::Ask,
            Some("deny" | "block") => Verdict::Block,
            _ => {
                let word = prill_text::one_line(&word.to_string(), 40);
                return Err(Failure::BadAnswer(format!(
                    "{word} is no decision; use allow, ask, deny or block"
                )));
            }
        };
        if Some(said) >= verdict {
            (verdict, reason) = (Some(said), text(why).or_else(|| text(&answer["reason"])));
        }
    }
    let updated_input =
        match [&specific["updatedInput"], &request["updatedInput"]].into_iter().find(|it| !it.is_null()) {
            Some(Value::Object(input)) => Some(input.clone()),
            Some(_) if verdict != Some(Verdict::Block) => {
                return Err(Failure::BadAnswer("`updatedInput` must be an object".to_owned()));
            }
            _ => None,
        };
    let interrupts = event == HookEvent::PermissionRequest && request["interrupt"] == true;
    let stops = answer["continue"] == false || interrupts && verdict == Some(Verdict::Block);
    Ok(Answer {
        stop: stops.then(|| text(&answer["stopReason"]).or_else(|| reason.clone())),
        context: text(&specific["additionalContext"]).or_else(|| text(&answer["additionalContext"])),
        message: text(&answer["systemMessage"]),
        verdict,
        reason,
        updated_input,
    })
}
