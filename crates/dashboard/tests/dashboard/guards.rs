use serde_json::{Value, json};

use crate::harness::Served;

/// Each route in the router's source, so that a new one cannot be forgotten here.
fn requests() -> Vec<String> {
    let routes = include_str!("../../src/lib.rs").split(".route(\"").skip(1);
    let paths = routes.map(|rest| rest.split('"').next().unwrap().replace(['{', '}'], ""));
    let paths: Vec<_> =
        paths.chain(["/", "/main.js", "/vendor/chart.js", "/nothing"].map(String::from)).collect();
    assert!(paths.contains(&"/api/jobs/kind/events".to_owned()));
    let methods = ["GET", "POST", "PUT", "DELETE", "OPTIONS"];
    paths.iter().flat_map(|path| methods.map(|method| format!("{method} {path}"))).collect()
}

#[test]
fn every_route_wants_the_token() {
    let served = Served::new("");
    let host = ("host", served.host.as_str());
    let wrong =
        ["Bearer ".to_owned(), format!("Bearer {}", &served.token[1..]), format!("Bearer {}", served.ticket)];
    for request in requests() {
        assert_eq!(served.raw(&request, &[host], "").status, 401, "{request}");
        assert_eq!(
            served.raw(&format!("{request}?key={}", served.token), &[host], "").status,
            401,
            "{request}"
        );
        for wrong in &wrong {
            assert_eq!(served.raw(&request, &[host, ("authorization", wrong)], "").status, 401, "{request}");
        }
    }
}

#[test]
fn every_route_refuses_another_host_or_origin_even_with_the_token() {
    let served = Served::new("");
    let bearer = format!("Bearer {}", served.token);
    let (token, host) = (("authorization", bearer.as_str()), ("host", served.host.as_str()));
    let renamed = served.host.replace("127.0.0.1", "127.0.0.1.example.test");
    for request in requests().into_iter().chain([format!("GET /enter?key={}", served.token)]) {
        for headers in [
            vec![token],
            vec![token, ("host", &renamed)],
            vec![token, ("host", "127.0.0.1:1")],
            vec![token, host, ("origin", "http://example.test")],
            vec![token, host, ("origin", "http://127.0.0.1:1")],
            vec![token, host, ("origin", "null")],
        ] {
            let answer = served.raw(&request, &headers, "");
            assert_eq!(
                (answer.status, answer.header("access-control-allow-origin")),
                (403, None),
                "{request}"
            );
        }
    }
    let by_name = served.host.replace("127.0.0.1", "localhost");
    assert_eq!(served.raw("GET /api/jobs/run", &[token, ("host", &by_name)], "").status, 200);
}

#[test]
fn the_link_gives_a_cookie_that_opens_the_files_but_not_the_api() {
    let served = Served::new("");
    let host = ("host", served.host.as_str());
    let entered = served.raw(&format!("GET /enter?key={}", served.token), &[host], "");
    assert_eq!(entered.header("location"), Some(format!("/#token={}", served.token).as_str()));
    let (cookie, rules) = entered.header("set-cookie").unwrap().split_once(';').unwrap();
    assert!(rules.contains("HttpOnly") && !cookie.contains(&served.token));

    let cookies = format!("other=é; {cookie}");
    let page = served.raw("GET /", &[host, ("cookie", &cookies)], "");
    assert_eq!((page.status, page.header("referrer-policy")), (200, Some("no-referrer")));
    let policy = page.header("content-security-policy").unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    assert_eq!(served.raw("GET /api/jobs/run", &[host, ("cookie", cookie)], "").status, 401);
}

#[test]
fn the_link_for_the_browser_works_once() {
    let served = Served::new("");
    let enter =
        |key: &str| served.raw(&format!("GET /enter?key={key}"), &[("host", &served.host)], "").status;
    let statuses = ["", "wrong", &served.ticket, &served.ticket, &served.token, &served.token].map(enter);
    assert_eq!(statuses, [401, 401, 303, 401, 303, 303]);
}

#[test]
fn no_name_reaches_outside_its_folder() {
    let served = Served::new("");
    let run = json!({"model": "outside", "results": []}).to_string();
    served.write("eval_outside.json", &run);
    served.write("eval-results/eval_inside.json", &run);
    let absolute = served.project().join("eval_outside.json").display().to_string().replace('/', "%2F");
    for name in ["..%2Feval_outside.json", "eval_inside.json%2F..%2F..%2Feval_outside.json", &absolute, "%00"]
    {
        for (method, rest, body) in
            [("GET", "", Value::Null), ("DELETE", "", Value::Null), ("PUT", "/tags", json!(["x"]))]
        {
            let answer = served.ask(&format!("{method} /api/runs/{name}{rest}"), body);
            assert!(matches!(answer.status, 404 | 422), "{method} {name}: {answer:?}");
        }
    }
    assert_eq!(served.read("eval_outside.json"), Some(run));
    assert_eq!(served.get("/api/runs/eval_inside.json")["model"], "outside");
    for path in ["/../Cargo.toml", "/../page/main.js", "/%2e%2e/page/main.js", "/types.d.ts"] {
        assert_eq!(served.ask(&format!("GET {path}"), Value::Null).status, 404, "{path}");
    }
}

#[test]
fn a_huge_or_malformed_body_is_refused_in_words() {
    let served = Served::new("");
    served.ask("POST /api/prompts", json!({"prompt": "x".repeat(1 << 20)})).assert_refused(413, "1 MiB");
    served.ask("POST /api/compare", json!({"first": 1})).assert_refused(422, "first");
}
