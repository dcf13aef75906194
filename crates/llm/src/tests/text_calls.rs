use super::fixtures::chat_stream;
use super::*;
use crate::ToolCalls;

const JSON: &str = r#"{"name": "read", "arguments": {"path": "a"}}"#;
const ARGUMENTS: &str = r#"{"path": "a"}"#;

fn text_mode() -> Endpoint {
    let mut endpoint = plain_chat();
    endpoint.abilities.tool_calls = ToolCalls::Text;
    endpoint
}

fn read_pieces(endpoint: &Endpoint, pieces: impl Iterator<Item = String>, reason: &str) -> Reading {
    Reading::whole(endpoint, chat_stream(pieces.map(|piece| json!({"content": piece})), reason).as_bytes())
}

/// The reply's blocks. They must not depend on how it is split, and its text must be what was shown.
fn blocks(endpoint: &Endpoint, text: &str, reason: &str) -> Vec<Block> {
    let whole = read_pieces(endpoint, [text.to_owned()].into_iter(), reason).outcome.unwrap();
    let dripped = read_pieces(endpoint, text.chars().map(String::from), reason);
    assert_eq!(dripped.outcome.as_ref(), Ok(&whole), "{text}");
    if text.trim_start().starts_with("<think>") || !text.contains("</think>") {
        assert_eq!(dripped.text, whole.text(), "{text}");
    }
    without_ids(whole.blocks)
}

fn read_call(arguments: &str) -> Block {
    Block::Call(call("", "read", arguments))
}

#[test]
fn every_form_of_call_is_recognised_in_both_modes() {
    for markup in [
        format!("<tool_call>{JSON}</tool_call>"),
        format!("<tool_call>\n[{JSON}]\n</tool_call>\n"),
        format!("<tool_call>[{JSON},]"),
        format!("[TOOL_CALLS] [{JSON}]"),
        format!("[TOOL_CALLS]read[ARGS]{ARGUMENTS}"),
        format!("<function=read>{ARGUMENTS}</function>"),
        JSON.to_owned(),
        format!("[\n  {JSON}\n]"),
        r#"{"type": "function", "name": "read", "parameters": {"path": "a"}}"#.to_owned(),
        r#"{"tool_calls": [{"function": {"name": "read", "arguments": "{\"path\": \"a\"}"}}]}"#.to_owned(),
        r#"<tool_call>{"name": "read", "path": "a"}</tool_call>"#.to_owned(),
    ] {
        for endpoint in [text_mode(), plain_chat()] {
            assert_eq!(blocks(&endpoint, &markup, "stop"), [read_call(ARGUMENTS)], "{markup}");
            let introduced = format!("See `a`:\n```\nx\n```\n\n{markup}");
            let expected = [Block::text("See `a`:\n```\nx\n```"), read_call(ARGUMENTS)];
            assert_eq!(blocks(&endpoint, &introduced, "stop"), expected, "{markup}");
        }
    }
    assert_eq!(blocks(&plain_chat(), &format!("\n```json\n{JSON}\n```\n"), "stop"), [read_call(ARGUMENTS)]);
}

#[test]
fn parameters_are_typed_by_the_schema() {
    let text = "<tool_call>\n<function=read>\n<parameter=path>\n 12 </parameter> x\n\n</parameter>\n\
                <parameter=limit>\n12\n</function>\n</tool_call>";
    assert_eq!(
        blocks(&plain_chat(), text, "stop"),
        [read_call(r#"{"path":" 12 </parameter> x\n","limit":12}"#)]
    );
}

#[test]
fn markup_inside_an_argument_is_kept() {
    let arguments = r#"{"path": "</tool_call> ``` <tool_response> </think>"}"#;
    let text = format!(r#"<tool_call>{{"name": "read", "arguments": {arguments}}}</tool_call>"#);
    assert_eq!(blocks(&text_mode(), &text, "stop"), [read_call(arguments)]);
}

#[test]
fn examples_and_other_json_stay_text() {
    for text in [
        format!("Write this:\n```\n<tool_call>{JSON}</tool_call>\n```\nLike so."),
        format!("~~~\n{JSON}\n~~~"),
        format!("````md\n```json\n{JSON}\n```\n<tool_call>{JSON}</tool_call>\n````"),
        format!("Write `<tool_call>{JSON}</tool_call>` to call it."),
        format!("For example:\n\n    <tool_call>{JSON}</tool_call>\n"),
        format!("For example:\n```json\n{JSON}\n```"),
        format!("```json\n{JSON}\n```\nThat is the form."),
        format!("The form is\n{JSON}\nand so on."),
        format!("The form is {JSON}"),
        format!("The file says:\n> <tool_call>{JSON}</tool_call>\n >> or <tool_call>{JSON}</tool_call>"),
        "Calls go between <tool_call> and </tool_call> tags, or <function=name> ones.".to_owned(),
        r#"{"name": "left-pad", "arguments": {}}"#.to_owned(),
        r#"{"name": "read", "description": "Reads.", "parameters": {"type": "object"}}"#.to_owned(),
        r#"{"name": "read"}"#.to_owned(),
        "  a < b, [x] {y} <thinking> and `</think>` \n".to_owned(),
        "Models write <think> and </think>.".to_owned(),
    ] {
        for endpoint in [text_mode(), plain_chat()] {
            assert_eq!(blocks(&endpoint, &text, "stop"), [Block::text(&text)]);
        }
    }
}

#[test]
fn an_invented_result_and_what_rests_on_it_are_dropped() {
    let tagged = format!("<tool_call>{JSON}</tool_call>");
    let text = format!("{tagged}\nAnd:\n{tagged}\n<tool_response>hi</tool_response>\n{tagged} It says hi.");
    assert_eq!(blocks(&text_mode(), &text, "stop"), [read_call(ARGUMENTS), read_call(ARGUMENTS)]);
    assert_eq!(blocks(&text_mode(), &format!("{JSON}\nIt says hi."), "stop"), [read_call(ARGUMENTS)]);
}

#[test]
fn a_bad_call_that_was_asked_for_is_kept_so_that_it_can_be_answered() {
    let unknown = r#"<tool_call>{"name": "cat", "arguments": {}}</tool_call>"#;
    assert_eq!(blocks(&text_mode(), unknown, "stop"), [Block::Call(call("", "cat", "{}"))]);
    assert_eq!(blocks(&plain_chat(), unknown, "stop"), [Block::text(unknown)]);
    for (name, body) in [
        ("read", r#"[{"name": "read", "arguments": {"path": "a}}]"#),
        ("read", "{'name': 'read'}"),
        ("read", "read(path='a')"),
        ("unknown", r#"{"path": "a"}"#),
    ] {
        let text = format!("<tool_call>{body}</tool_call>");
        assert_eq!(blocks(&text_mode(), &text, "stop"), [Block::Call(call("", name, body))]);
    }
    assert_eq!(blocks(&text_mode(), "<tool_call>[]</tool_call>Done.", "stop"), [Block::text("Done.")]);
}

#[test]
fn a_call_that_the_limit_ended_never_runs() {
    for text in [
        format!("<tool_call>[{JSON}]"),
        format!("[TOOL_CALLS]read[ARGS]{ARGUMENTS}"),
        JSON.to_owned(),
        "<function=read><parameter=path>a</parameter><parameter=limit>10</parameter></function>".to_owned(),
    ] {
        let runs = |text: &str| {
            let blocks = blocks(&text_mode(), text, "length");
            blocks.iter().any(|block| matches!(block, Block::Call(call) if !call.cut_off))
        };
        assert!(runs(&text), "{text}");
        for length in 1..text.len() {
            assert!(!runs(&text[..length]), "{}", &text[..length]);
        }
    }
}

#[test]
fn a_call_after_a_quote_runs_unless_the_reply_was_filtered() {
    let text = format!("> Read it.\n<tool_call>{JSON}</tool_call>");
    let calls = |reason| {
        blocks(&text_mode(), &text, reason).iter().filter(|block| matches!(block, Block::Call(_))).count()
    };
    assert_eq!([calls("stop"), calls("content_filter")], [1, 0]);
}

#[test]
fn beside_a_native_call_markup_is_only_text() {
    let native = json!({"tool_calls": [{"id": "x", "function": {"name": "read", "arguments": "{}"}}]});
    let reading =
        Reading::whole(&plain_chat(), chat_stream([json!({"content": JSON}), native], "stop").as_bytes());
    assert_eq!(reading.text, JSON);
    assert_eq!(reading.outcome.unwrap().blocks, [Block::text(JSON), Block::Call(call("x", "read", "{}"))]);
}

#[test]
fn thinking_in_the_text_becomes_reasoning() {
    let both = [Block::reasoning("a < b"), Block::text("Yes.")];
    assert_eq!(blocks(&plain_chat(), "\n<think>\na < b\n</think>\n\nYes.", "stop"), both);
    assert_eq!(blocks(&plain_chat(), "a < b\n</think>\n\nYes.", "stop"), both);
    assert_eq!(blocks(&plain_chat(), "<think>a < b", "length"), both[..1]);
    assert_eq!(blocks(&plain_chat(), "<think>\n\n</think>\n\nYes.", "stop"), both[1..]);
    assert_eq!(blocks(&plain_chat(), &format!("{JSON}\n</think>"), "stop"), [read_call(ARGUMENTS)]);
    let musing = format!("<tool_call>{JSON}</tool_call>?");
    let expected = [Block::reasoning(&musing), read_call(ARGUMENTS)];
    assert_eq!(blocks(&plain_chat(), &format!("<think>{musing}</think>{JSON}"), "stop"), expected);
    assert_eq!(blocks(&plain_chat(), &format!("{musing}\n</think>\n{JSON}"), "stop"), expected);
}

#[test]
fn prose_is_shown_before_the_reply_ends() {
    let unfinished =
        fixtures::events(&[fixtures::chat_delta(json!({"content": "```rust\nfn a() {}\n```\nNow <tool_"}))]);
    assert_eq!(Reading::whole(&text_mode(), unfinished.as_bytes()).text, "```rust\nfn a() {}\n```\nNow");
}

#[test]
fn any_jumble_of_markup_reads_the_same_however_it_is_split() {
    let words = vec![
        "<tool_call>",
        "</tool_call>",
        "<function=read>",
        "</function>",
        "<parameter=path>",
        "</parameter>",
        "[TOOL_CALLS]",
        "<think>",
        "</think>",
        "<tool_response>",
        JSON,
        "```",
        "`",
        "\n",
        "    ",
        "[",
        "]",
        "{",
        "\"",
        "語",
    ];
    let jumbles = (
        prop::collection::vec(prop::sample::select(words), 0..9),
        prop::sample::select(vec!["stop", "length"]),
    );
    let check = |(words, reason): (Vec<&str>, &str)| {
        blocks(&text_mode(), &words.concat(), reason);
        Ok(())
    };
    runner(400).run(&jumbles, check).unwrap();
}

#[test]
fn tools_calls_and_results_go_as_text_on_every_wire() {
    let reply =
        read(&text_mode(), chat_stream([json!({"content": format!("Looking.\n<tool_call>{JSON}")})], "stop"));
    let messages = [vec![user("Hi")], answered(reply), vec![user("And?")]].concat();
    let body = encode(&text_mode(), &messages);
    let system = body["messages"][0]["content"].as_str().unwrap();
    assert!(
        system.starts_with("Be brief.\n\n")
            && system.contains("read(path: string, limit?: integer): Reads a file.")
    );
    assert_eq!(
        body["messages"][2],
        json!({"role": "assistant", "content": format!("Looking.\n<tool_call>[{JSON}]</tool_call>")})
    );
    let results = format!("{}\n\nAnd?", crate::text_calls::render_result("read", "ok"));
    assert_eq!(body["messages"][3], json!({"role": "user", "content": results}));
    for wire in fixtures::WIRES {
        let body = encode(&Endpoint { wire, ..text_mode() }, &messages).to_string();
        assert!(
            !body.replace("tool_name", "").contains("\"tool")
                && !body.contains("\"function")
                && body.contains("Reads a file."),
            "{body}"
        );
    }
}

fn small_model() -> Endpoint {
    Endpoint { wire: WireKind::Ollama, is_lean: true, ..text_mode() }
}

#[test]
fn a_small_model_is_shown_examples_of_the_tools_that_it_has() {
    let lean_tools = ["read_file", "write_file", "edit_file", "run_command"]
        .map(|name| ToolSpec { name: name.to_owned(), ..tools().remove(0) });
    let after_system = |endpoint: &Endpoint, tools: &[ToolSpec]| {
        let body: Value =
            serde_json::from_str(&encode_text(endpoint, request(tools, &[user("Hi")]))).unwrap();
        body["messages"].as_array().unwrap()[1..].to_vec()
    };
    let own = [json!({"role": "user", "content": "Hi"})];

    let shown = after_system(&small_model(), &lean_tools);
    let call = r#"<tool_call>[{"name": "run_command", "arguments": {"command": "sh where.sh"}}]</tool_call>"#;
    assert_eq!(shown[3], json!({"role": "assistant", "content": call}));
    assert!(shown.ends_with(&own));

    let (mut native, mut cramped) = (small_model(), small_model());
    native.abilities.tool_calls = ToolCalls::Native;
    cramped.abilities.context_window = 2048;
    for endpoint in [native, cramped, Endpoint { is_lean: false, ..small_model() }] {
        assert_eq!(after_system(&endpoint, &lean_tools), own);
    }
    assert_eq!(after_system(&small_model(), &lean_tools[1..]), own);
}

#[test]
fn a_small_model_that_writes_its_calls_is_sampled_greedily() {
    let sampling = |change: fn(&mut Endpoint)| {
        let mut endpoint = small_model();
        change(&mut endpoint);
        let options = &encode(&endpoint, &[user("Hi")])["options"];
        (options["temperature"].as_f64(), options["repeat_penalty"].as_f64())
    };
    assert_eq!(sampling(|_| {}), (Some(0.0), Some(1.0)));
    assert_eq!(sampling(|endpoint| endpoint.tuning.temperature = Some(0.5)), (Some(0.5), Some(1.0)));
    assert_eq!(sampling(|endpoint| endpoint.is_lean = false), (None, None));
    assert_eq!(sampling(|endpoint| endpoint.abilities.reasoning = Some(true)), (None, None));
    assert_eq!(sampling(|endpoint| endpoint.abilities.tool_calls = ToolCalls::Native), (None, None));
}
