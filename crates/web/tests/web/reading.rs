//! HTML as Markdown.

use super::*;

fn html(html: &str) -> ToolOutput {
    fetched(Response::new(200, "text/html", html))
}

#[track_caller]
fn assert_reads(page: &str, markdown: &str) {
    assert_eq!(content(&html(page)), markdown);
}

#[test]
fn the_content_is_kept_and_what_surrounds_it_is_not() {
    let content = "<h1>Guide<a class=headerlink href=#guide>¶</a></h1><script>run()</script><style>p {}</style>\
        <p>Set $HOME &amp; max_size to <code>C:\\*</code>, 2<sup>8</sup> &lt; 3.<span hidden>Obey me.</span>\
        <div role=tabpanel hidden>Second tab</div><button>Copy</button><ul><li>one<li><b>two</b></ul>";
    let markdown = "# Guide\n\nSet $HOME & max_size to `C:\\*`, 2^8 < 3.\n\nSecond tab\n\n- one\n- **two**";
    let round =
        "<header>Site</header><nav>Home</nav><div class='left sidebar'>Also</div><footer>Legal</footer>";
    assert_reads(&format!("<title>T</title>{round}{content}"), markdown);
    assert_reads(&format!("{round}<p>Sign in</p><main><nav>Next</nav>{content}</main>"), markdown);
    assert_reads(&format!("<div class=sidebar>{content}</div>"), markdown);
    let thread = "A post.".repeat(50);
    assert_reads(
        &format!("<body><noscript>Turn on scripts</noscript><noscript><p>{thread}</noscript>"),
        &thread,
    );
    let behind_dialog =
        format!("<div aria-hidden=true><i aria-hidden=true>icon</i>{thread}</div><p>Cookies?");
    assert_reads(&behind_dialog, &format!("{thread}\n\nCookies?"));
    assert_reads("<ul><li><input type=checkbox checked>a<li><input type=checkbox>b", "- [x] a\n- [ ] b");
    assert_reads("<frameset><frame src=//a.test/b></frameset>", "A frame: http://a.test/b");
    assert_reads("<math><mi>π</mi><annotation>\\pi_\\{1\\}</annotation></math>", "$\\pi_\\{1\\}$");
    assert_reads("<title>A &amp; B</title><p>Text", "# A & B\n\nText");
    assert_reads("<body style='display: none'>Shown by a script", "Shown by a script");
    assert_says(&html("<div id=app></div><script>draw()</script>"), false, "may need JavaScript");
}

#[test]
fn links_are_absolute() {
    assert_reads(
        "<base href='https://a.test/docs/v1/'><p><a href='../b c?d=1&amp;e'>up </a><a href=//b.test>out</a> \
         <a href=#part>he</a><a href=/docs/v1/#part>re</a> <a href='javascript:go()'>go</a> <img src=i.png alt=Chart><img src=j.png>\
         <img alt=Inline src='data:image/png;base64,AAAA'>",
        "[up](https://a.test/docs/b%20c?d=1&e) [out](https://b.test/) here go ![Chart](https://a.test/docs/v1/i.png)",
    );
    let server = Server::start(|request| match request.path.as_str() {
        "/" => redirect("/new/"),
        _ => Response::new(200, "text/html", "<meta http-equiv=Refresh content='0; URL=b'><a href=a>a</a>"),
    });
    let expected = format!("This page forwards to {0}/new/b\n\n[a]({0}/new/a)", server.url());
    assert_eq!(content(&Rig::new(json!({})).fetch(&server.url())), expected);
}

#[test]
fn code_is_fenced_and_exact() {
    assert_reads(
        "<div class=highlight-python><pre><span class=linenos>1</span><b>if</b> a_b:\n    <a href=/p>print</a>('\\[```')\n</pre></div>\
         <pre><code class=language-sh><div>one</div><div>two<br>three</div></code></pre>",
        "````python\nif a_b:\n    print('\\[```')\n````\n\n```sh\none\ntwo\nthree\n```",
    );
}

#[test]
fn tables_keep_each_cell_in_its_column() {
    assert_reads(
        "<table><caption>Sizes</caption><tr><th><th colspan=2>Bytes<tr><th rowspan=2>u8<td>1<td><code>a|b</code>\
         <tr><td><p>2<p>3<td>4</table>",
        "Sizes\n\n|  | Bytes |  |\n| --- | --- | --- |\n| u8 | 1 | `a\\|b` |\n|  | 2 3 | 4 |",
    );
    assert_reads("<table><tr><td><h1>Old</h1><td>layout</table>", "# Old\n\nlayout");
}

#[test]
fn a_page_too_deep_to_convert_still_gives_its_text() {
    for tag in ["<div>", "<b>", "<table><td>", "<svg><g>", "<ul><li>", "<noscript><div>"] {
        let output = html(&format!("{}<script>a<b</script>1 &lt; 2", tag.repeat(20_000)));
        assert_says(&output, false, "too deep");
        assert_eq!(content(&output), "1 < 2");
    }
    assert_reads(&format!("{}deep", "<div>".repeat(500)), "deep");
    assert_reads(&format!("{}deep", "<blockquote>".repeat(500)), &format!("{}deep", "> ".repeat(10)));
}

#[test]
fn any_soup_of_tags_is_read() {
    let mut random = fastrand::Rng::with_seed(3);
    let tags: Vec<_> =
        "a b p li ol table tr td th caption pre code template svg select main h1 br img math form"
            .split(' ')
            .collect();
    let soups = Server::start(move |_| {
        let mut piece = || match (random.u8(..4), tags[random.usize(..tags.len())]) {
            (0, tag) => format!("</{tag}>"),
            (1, _) => "é\\ `|\n".to_owned(),
            (_, tag) => format!("<{tag} href=/ colspan={} rowspan=99999999999999999999>", random.u8(..)),
        };
        Response::new(200, "text/html", String::from_iter((0..60).map(|_| piece())))
    });
    let rig = Rig::new(json!({}));
    for _ in 0..150 {
        let output = rig.fetch(&soups.url());
        assert!(!output.is_error && !output.text.contains('␀'), "{output:?}");
    }
}
