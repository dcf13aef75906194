# shellcheck shell=bash
# quick: cargo, pytest, npm and go inside the sandbox

conda_env toolchains 'python=3.12' pytest nodejs go-nocgo
need cargo "install Rust with rustup and run this again"
TOOLS=$CACHE/toolchains/bin

# A home folder with credentials where each toolchain looks for them, and a repository in it.
enter_home() {
    FAKE_HOME=$PWD
    mkdir -p .cargo .ssh project
    say '//127.0.0.1/:_authToken=secret' >.npmrc
    say 'machine 127.0.0.1 password secret' >.netrc
    printf '[registry]\ntoken = "secret"\n' >.cargo/credentials.toml
    cd project || exit
    plain_git init --quiet
    say 'KEY=secret' >.env
    say .env >.gitignore
}

# confined COMMAND [OPTION...]: leaves the tool's result in the file ../result.
confined() {
    local command=$1
    shift
    env -i HOME="$FAKE_HOME" PATH="$TOOLS:$PATH" RUSTUP_HOME="${RUSTUP_HOME:-$HOME/.rustup}" \
        ${REGISTRY_HOME:+"CARGO_HOME=$REGISTRY_HOME"} CGO_ENABLED=0 \
        "$TOOLS/python" "$ROOT/scripts/real/one_command.py" "$command" \
        "$PRILL_BIN" --set 'discovery.ports=[]' "$@" | tee ../result
}

# The last step proves that the command was confined.
works() {
    local command=$1
    shift
    confined "$command && ! touch ~/escaped 2>/dev/null && echo Passed inside." "$@"
    expect 'the last line' "$(grep . ../result | tail -n 1)" 'Passed inside.'
}

advises() { grep -q "escalate: \"$1\"" ../result || die "The result does not advise escalate: $1."; }

# memchr is in the user's own registry cache, because prill is built with it.
cargo_tests() {
    enter_home
    mkdir src
    printf '[package]\nname = "a"\nedition = "2021"\n[dependencies]\nmemchr = "2"\n[workspace]\n' >Cargo.toml
    cat >src/lib.rs <<'END'
#[test]
fn serves() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    std::net::TcpStream::connect(server.local_addr().unwrap()).unwrap();
    assert_eq!(memchr::memchr(b'b', b"ab"), Some(1));
}
END
    cp "$ROOT/Cargo.lock" .
    REGISTRY_HOME=${CARGO_HOME:-$HOME/.cargo} works 'cargo test --offline | grep "1 passed"'
}

pytest_tests() {
    enter_home
    cat >test_it.py <<'END'
import http.server, multiprocessing, os, threading, urllib.request

def test_a_server():
    server = http.server.HTTPServer(("localhost", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert urllib.request.urlopen(f"http://localhost:{server.server_port}/").status == 200

def test_processes_a_terminal_and_a_temporary_file(tmp_path):
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1]) == [1]
    assert os.isatty(os.openpty()[1])
    (tmp_path / "f").write_text("x")
END
    works 'pytest -q'
}

npm_tests() {
    enter_home
    say '{"scripts": {"test": "node --test"}}' >package.json
    cat >it.test.js <<'END'
require("node:test")("a server", async () => {
  const server = require("node:http").createServer((_, reply) => reply.end("hi")).listen(0, "127.0.0.1");
  await require("node:events").once(server, "listening");
  const reply = await fetch(`http://127.0.0.1:${server.address().port}`);
  require("node:assert").equal(await reply.text(), "hi");
  server.close();
});
END
    works 'npm test | grep "pass 1"'
}

go_tests() {
    enter_home
    printf 'module a\n\ngo 1.21\n' >go.mod
    cat >a_test.go <<'END'
package a

import ("net/http"; "net/http/httptest"; "testing")

func TestServer(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	if _, err := http.Get(server.URL); err != nil {
		t.Fatal(err)
	}
}
END
    works 'go test ./...'
    works 'go test ./... | grep cached'
}

npm_installs_with_the_network() {
    enter_home
    mkdir ../package
    say '{"name": "dep", "version": "1.0.0"}' >../package/package.json
    tar -C .. -czf ../dep.tgz package
    say '{}' >package.json
    "$TOOLS/python" -u -m http.server --bind 127.0.0.1 --directory .. 0 >../server.log 2>&1 &
    trap stop_jobs EXIT
    until grep -q 'port' ../server.log; do kill -0 $! && sleep 0.1; done
    local install port
    port=$(sed -n 's/.*port \([0-9]*\).*/\1/p' ../server.log)
    install="npm install --no-audit --no-update-notifier --fetch-retries 0 http://127.0.0.1:$port/dep.tgz"
    confined "$install"
    advises network
    works "$install && test -d node_modules/dep -a -d ~/.npm/_cacache" --set sandbox.network=true
}

cargo_cannot_install_a_program() {
    enter_home
    confined 'cargo init -q --vcs none --name a && cargo install -q --debug --offline --path .'
    advises all
    [[ ! -e ../.cargo/bin/a ]] || die "The program was installed."
}

git_commits() {
    enter_home
    plain_git commit --quiet --allow-empty --message Start
    plain_git worktree add --quiet ../linked
    cd ../linked || exit
    works 'echo 1 >a && git add -A && git -c user.name=a -c user.email=a@example.invalid commit -qm a'
    confined 'git config core.fsmonitor x'
    advises all
}

check 'cargo test, with a cached dependency and a server' cargo_tests
check 'pytest, with a server, processes and a terminal' pytest_tests
check 'npm test, with a server' npm_tests
check 'go test, with a server, and cached the second time' go_tests
check 'npm install asks for the network, and works with it' npm_installs_with_the_network
check 'cargo install is stopped, and the model is told' cargo_cannot_install_a_program
check 'git commits in a linked worktree, and its settings hold' git_commits
