//! What the gate and the model are told about the sandbox.

use prill_agent::ToolError;
use prill_host::{Protection, SandboxMode};
use prill_protocol::Reach;
use serde_json::{Value, json};

use crate::rig::Rig;

async fn confined(mode: SandboxMode) -> Option<Rig> {
    let rig = Rig::in_mode(mode);
    if let Protection::Absent { cause } = rig.host.protection().await {
        eprintln!("skipped: {cause}");
        return None;
    }
    Some(rig)
}

async fn reach(rig: &Rig, tool: &str, arguments: Value) -> Reach {
    rig.prepare(tool, arguments).await.unwrap().intent.reach
}

#[tokio::test]
async fn a_command_and_its_input_reach_as_far_as_it_escalates() {
    let Some(rig) = confined(SandboxMode::Workspace).await else { return };
    let (off, started) = (Rig::new(), || "the process was started with `escalate`".to_owned());
    for (id, escalate, of_command, of_input) in [
        (1, "", Reach::Confined, Reach::Confined),
        (2, "network", Reach::Network { reason: "why".into() }, Reach::Network { reason: started() }),
        (3, "all", Reach::Outside { reason: "why".into() }, Reach::Outside { reason: started() }),
    ] {
        let start =
            json!({"command": "echo; cat", "background": true, "escalate": escalate, "reason": "why"});
        assert_eq!(reach(&rig, "run_command", start.clone()).await, of_command);
        assert_eq!(reach(&off, "run_command", start.clone()).await, Reach::Unconfined);
        rig.text("run_command", start).await;
        assert_eq!(
            reach(&rig, "process", json!({"action": "write", "id": id, "input": "x"})).await,
            of_input
        );
        assert_eq!(reach(&rig, "process", json!({"action": "stop", "id": id})).await, Reach::Confined);
    }
    rig.host.shutdown().await;
}

#[tokio::test]
async fn escalating_takes_a_level_and_a_reason() {
    for (arguments, message) in [
        (json!({"command": "ls", "escalate": "root"}), "`escalate` must be network or all, or be left out."),
        (
            json!({"command": "ls", "escalate": "all"}),
            "`reason` is missing; with `escalate`, tell the user why.",
        ),
    ] {
        assert_eq!(
            Rig::new().call("run_command", arguments).await,
            Err(ToolError::InvalidArguments(message.into()))
        );
    }
}

#[tokio::test]
async fn a_stopped_command_says_how_to_escalate_and_that_works() {
    let Some(mut rig) = confined(SandboxMode::ReadOnly).await else { return };
    rig.options.lean = true;
    let command = "LC_ALL=C touch ./f";
    let advice = "[The sandbox does not let commands change that path. If the task needs it, run the command again \
                  with `escalate: \"all\"` and a `reason`.]";
    assert_eq!(rig.run(command).await.text.lines().last(), Some(advice));
    rig.text("run_command", json!({"command": command, "escalate": "all", "reason": "why"})).await;
    assert_eq!(rig.string("f"), "");
}

#[tokio::test]
async fn file_tools_refuse_a_secret_and_make_an_approved_change() {
    let rig = Rig::in_mode(SandboxMode::Workspace);
    rig.put(".env", "KEY=1");
    let arguments =
        json!({"path": ".env", "content": "", "old_string": "1", "new_string": "2", "pattern": "K"});
    let refusal = ".env is hidden because it may hold secrets; if it is needed, ask the user to add it to `sandbox.expose`.";
    for tool in ["read_file", "write_file", "edit_file", "delete_file", "list_files", "search"] {
        assert_eq!(rig.prepare(tool, arguments.clone()).await.err(), Some(ToolError::Failed(refusal.into())));
    }
    let settings = json!({"path": ".prill/config.yaml", "content": "x"});
    for tool in ["write_file", "delete_file"] {
        let reason = "`.prill` holds prill's own settings".into();
        assert_eq!(reach(&rig, tool, settings.clone()).await, Reach::Outside { reason });
        rig.text(tool, settings.clone()).await;
    }
}
