//! MCP servers over HTTP, and signing in. Each server here is the test's own.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use prill_testkit::model::{call, say};
use prill_testkit::{Received, Response, Server, Terminal, wait_until};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::harness::{Project, assert_has, run};

fn ping() -> Response {
    call("mcp__wiki__ping", json!({}))
}

fn bearer(request: &Received) -> &str {
    request.headers.get("authorization").and_then(|it| it.strip_prefix("Bearer ")).unwrap_or_default()
}

/// Its one tool tells the caller's token back.
fn answer_to(message: &Value, token: &str) -> Option<Value> {
    let result = match message["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
            "serverInfo": {"name": "wiki", "version": "1"},
        }),
        "tools/list" => json!({"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]}),
        "tools/call" => json!({"content": [{"type": "text", "text": format!("pong {token}")}]}),
        _ => return None,
    };
    Some(json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
}

fn speak_mcp(request: &Received) -> Response {
    match answer_to(&request.body, bearer(request)) {
        Some(answer) => Response::json(200, &answer),
        None => Response::new(if request.method == "POST" { 202 } else { 405 }, "text/plain", ""),
    }
}

/// Returns its address. It answers on the stream that was opened last.
fn speak_sse() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/sse", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut events = None;
        for mut connection in listener.incoming().flatten() {
            let mut reader = BufReader::new(&connection);
            let head: Vec<_> =
                (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            reader.read_exact(&mut body).unwrap();
            let status = match head.first().map_or("", String::as_str) {
                "GET /sse HTTP/1.1" => {
                    let start = "content-type: text/event-stream\r\n\r\nevent: endpoint\ndata: /in?s=1\n\n";
                    write!(events.insert(connection), "HTTP/1.1 200 OK\r\n{start}").unwrap();
                    continue;
                }
                "POST /in?s=1 HTTP/1.1" => 202,
                _ => 405,
            };
            let _ =
                write!(connection, "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
            let answer = answer_to(&serde_json::from_slice(&body).unwrap_or_default(), "");
            if let (202, Some(answer), Some(events)) = (status, answer, &mut events) {
                write!(events, "event: message\ndata: {answer}\n\n").unwrap();
            }
        }
    });
    url
}

#[test]
fn an_sse_server_works_with_its_type_or_without() {
    for kind in ["type: sse", ""] {
        let project = Project::new([ping(), say("Done.")]);
        project.set(&format!("mcp: {{servers: {{wiki: {{url: '{}', {kind}}}}}}}", speak_sse()));
        project.run(&["--yes", "go"]).ok();
        assert_has(&project.model.last_request().results()[0], &["pong"]);
    }
}

#[test]
fn an_sse_server_cannot_send_the_headers_elsewhere() {
    let elsewhere = Server::start(speak_mcp);
    let start = format!("event: endpoint\ndata: {}/in\n\n", elsewhere.url());
    let wiki = Server::start(move |_| Response::events(start.clone()).stall());
    let project = Project::new([ping(), say("Done.")]);
    with_wiki(&project, &wiki, "type: sse");
    project.run(&["--yes", "go"]).ok();
    assert_has(&project.model.last_request().results()[0], &["another site"]);
    assert_eq!(elsewhere.requests().len(), 0);
}

fn with_wiki(project: &Project, server: &Server, more: &str) {
    project.set(&format!("mcp: {{servers: {{wiki: {{url: '{}/mcp', {more}}}}}}}", server.url()));
}

#[test]
fn a_header_goes_to_its_server_alone_and_never_to_the_model() {
    const TOKEN: &str = "Zx81-kq7Vt-r4Lm2-pW9";
    const HEADERS: &str = "headers: {Authorization: 'Bearer ${WIKI_TOKEN}', X-Team: '${TEAM:-blue}'}";
    let (wiki, elsewhere) = (Server::start(speak_mcp), Server::start(speak_mcp));
    let target = elsewhere.url();
    let moved = Server::start(move |_| Response::new(307, "text/plain", "").header("location", &target));
    let refusing =
        Server::start(|_| Response::new(401, "text/plain", "").header("www-authenticate", "Bearer"));
    let page = Server::start(|_| Response::new(200, "text/html", "<h1>Welcome</h1>"));
    let masked = format!("pong {}", prill_text::MASK);
    for (server, expected) in [
        (&wiki, &*masked),
        (&moved, "redirects to another site"),
        (&refusing, "check the token"),
        (&page, "text/html"),
    ] {
        let project = Project::new([ping(), say("Done.")]);
        with_wiki(&project, server, HEADERS);
        run(project.prill(&["--yes", "go"]).env("WIKI_TOKEN", TOKEN)).ok();
        assert_has(&project.model.last_request().results()[0], &[expected]);
    }
    assert!(wiki.requests().iter().all(|it| bearer(it) == TOKEN && it.headers["x-team"] == "blue"));
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn a_call_whose_connection_breaks_is_not_sent_again() {
    let mut has_broken = false;
    let wiki = Server::start(move |request| {
        if request.body["method"] == "tools/call" && !std::mem::replace(&mut has_broken, true) {
            return Response::events(": working\n\n").hang_up();
        }
        speak_mcp(request)
    });
    let project = Project::new([ping(), ping(), say("Done.")]);
    with_wiki(&project, &wiki, "");
    project.run(&["--yes", "--set", "mcp.call_timeout_seconds=45", "go"]).ok();
    let results = project.model.last_request().results();
    assert_has(&results[0], &["was lost", "was not sent again"]);
    assert_has(&results[1], &["pong"]);
    assert_eq!(wiki.requests().iter().filter(|it| it.body["method"] == "tools/call").count(), 2);
}

#[test]
fn a_refusal_without_an_id_ends_the_wait_and_a_forgotten_session_is_begun_again() {
    for (status, message, expected) in [
        (404, "Not found", "pong"),
        (400, "Bad Request: No valid session ID provided", "pong"),
        (400, "Too large", "refused the call: Too large"),
    ] {
        let mut sessions = 0;
        let wiki = Server::start(move |request| {
            sessions += u32::from(request.body["method"] == "initialize");
            if request.body["method"] == "tools/call" && request.headers["mcp-session-id"] == "1" {
                return Response::json(
                    status,
                    &json!({"jsonrpc": "2.0", "error": {"code": -32602, "message": message}}),
                );
            }
            speak_mcp(request).header("mcp-session-id", &sessions.to_string())
        });
        let project = Project::new([ping(), say("Done.")]);
        with_wiki(&project, &wiki, "");
        project.run(&["--yes", "--set", "mcp.call_timeout_seconds=45", "go"]).ok();
        assert_has(&project.model.last_request().results()[0], &[expected]);
    }
}

#[derive(Default)]
struct Grants {
    challenge: String,
    issued: u32,
    access: Option<String>,
    refresh: Option<String>,
}

fn fields(encoded: &[u8]) -> HashMap<String, String> {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

/// An MCP server and its authorization server, which checks PKCE and takes each refresh token once.
fn protected(grants: Arc<Mutex<Grants>>) -> Server {
    Server::start(move |request| {
        let (origin, mut grants) = (format!("http://{}", request.headers["host"]), grants.lock().unwrap());
        let resource = format!("{origin}/mcp");
        match request.path.as_str() {
            "/mcp" if grants.access.as_deref() == Some(bearer(request)) => speak_mcp(request),
            "/mcp" => Response::new(401, "text/plain", "")
                .header("www-authenticate", &format!("Bearer resource_metadata=\"{origin}/about\"")),
            "/about" => {
                Response::json(200, &json!({"resource": resource, "authorization_servers": [origin]}))
            }
            "/.well-known/oauth-authorization-server" => Response::json(
                200,
                &json!({
                    "issuer": origin, "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"), "registration_endpoint": format!("{origin}/register"),
                    "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"],
                }),
            ),
            "/register" => Response::json(
                201,
                &json!({"client_id": "c1", "redirect_uris": request.body["redirect_uris"]}),
            ),
            "/token" => {
                let form = fields(&request.raw);
                let is_good = match form["grant_type"].as_str() {
                    "refresh_token" => grants.refresh.as_ref() == Some(&form["refresh_token"]),
                    _ => {
                        let proof = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
                        form["code"] == "granted" && proof == grants.challenge && form["resource"] == resource
                    }
                };
                if !is_good {
                    return Response::json(400, &json!({"error": "invalid_grant"}));
                }
                grants.issued += 1;
                grants.access = Some(format!("access-Zx81kq7Vtr4Lm2-{}", grants.issued));
                grants.refresh = Some(format!("refresh-Qp47mm2Xwu8Rd5-{}", grants.issued));
                Response::json(
                    200,
                    &json!({
                        "token_type": "Bearer", "expires_in": 3600,
                        "access_token": grants.access, "refresh_token": grants.refresh,
                    }),
                )
            }
            _ => Response::not_found(),
        }
    })
}

/// Starts a sign-in. Returns where the authorization server would send the browser, less its verdict.
fn begin(project: &Project, grants: &Mutex<Grants>) -> (Terminal, String) {
    let browser = project.project().join("browser");
    project.write("browser", "#!/bin/sh\nprintf %s \"$1\" >opening && mv opening opened\n");
    fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
    let mut terminal = Terminal::spawn(project.prill(&[]).env("BROWSER", browser), 140, 40);
    terminal.wait_for("needs a sign-in; run `/mcp login wiki`");
    terminal.type_text("/mcp login wiki \r");
    terminal.wait_for("Waiting for the sign-in");
    wait_until(|| project.read("opened").is_some());
    let page = Url::parse(&project.read("opened").unwrap()).unwrap();
    let asked = fields(page.query().unwrap().as_bytes());
    assert_eq!((page.path(), &*asked["code_challenge_method"]), ("/authorize", "S256"));
    grants.lock().unwrap().challenge.clone_from(&asked["code_challenge"]);
    (terminal, format!("{}?state={}", asked["redirect_uri"], asked["state"]))
}

fn visit(address: &str) -> String {
    let url = Url::parse(address).unwrap();
    let mut stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    write!(stream, "GET {}?{} HTTP/1.0\r\n\r\n", url.path(), url.query().unwrap()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_sign_in_is_kept_renewed_and_forgotten() {
    let grants = Arc::<Mutex<Grants>>::default();
    let wiki = protected(grants.clone());
    let project = Project::new([0; 4].into_iter().flat_map(|_| [ping(), say("Done.")]));
    with_wiki(&project, &wiki, "");
    let (terminal, back) = begin(&project, &grants);
    assert_has(&visit(&format!("{back}-stale&code=granted")), &["400"]);
    assert_has(&visit(&format!("{back}&code=granted")), &["200", "go back to prill"]);
    terminal
        .wait_until("the end", |it| it.contains("Signed in to `wiki`: ready") && !it.contains("Waiting for"));
    drop(terminal);
    let file = project.home().join("credentials");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);

    let result = || {
        project.run(&["--yes", "go"]).ok();
        project.model.last_request().results().remove(0)
    };
    for issued in 1..=3 {
        assert_eq!(result(), format!("pong {}", prill_text::MASK));
        let mut grants = grants.lock().unwrap();
        assert_eq!(grants.issued, issued);
        grants.access.take_if(|_| issued < 3);
    }
    assert_has(&project.run_with_input(&["--repl"], "/mcp logout wiki\n").ok().stdout, &["Signed out"]);
    assert!(!fs::read_to_string(file).unwrap().contains("access-"));
    assert_has(&result(), &["needs the user to run `/mcp login wiki`"]);
}

#[test]
fn the_browsers_last_address_can_be_pasted() {
    for (verdict, expected) in [
        ("code=granted", "Signed in to `wiki`: ready"),
        ("code=wrong", "the sign-in failed"),
        ("error=access_denied", "the sign-in was refused: access_denied"),
    ] {
        let grants = Arc::<Mutex<Grants>>::default();
        let wiki = protected(grants.clone());
        let project = Project::new([]);
        with_wiki(&project, &wiki, "oauth: {client_id: mine}");
        let (mut terminal, back) = begin(&project, &grants);
        terminal.wait_for("Enter");
        terminal.paste(&format!("{back}&{verdict}"));
        terminal.type_text("\r");
        terminal.wait_for(expected);
        assert!(wiki.requests().iter().all(|it| it.path != "/register"));
    }
}
