# shellcheck shell=bash
# slow: the tool and undo tests through the relay; the bootstrap line over its own TLS, nginx and Caddy

# shellcheck source=scripts/lib/transport.sh
source "$ROOT/scripts/lib/transport.sh"

conda_env relay 'python=3.12' openssl nginx caddy
TOOLS=$CACHE/relay/bin
TRANSPORT=$ROOT/crates/testkit/transport/relay.sh
SECRET=$("$TOOLS/openssl" rand -hex 32)
# shellcheck disable=SC2016
LINE='curl -fsSL -H "X-RC-Bootstrap-Secret: ${RC_BOOTSTRAP_SECRET}" "${RC_HOST}/remote/bootstrap.sh" | sh'
# With no terminal, whatever this suite was started from.
DETACHED=("$TOOLS/python" -c 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])')

free_port() { "$TOOLS/python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }

make_certificates() {
    local request=("$TOOLS/openssl" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes) name
    for name in ca other-ca; do
        quietly 'openssl made no CA.' "${request[@]}" -subj "/CN=$name" -keyout "$SCRATCH/$name.key" -out "$SCRATCH/$name.pem"
    done
    quietly 'openssl made no certificate.' "${request[@]}" -subj /CN=localhost -addext subjectAltName=DNS:localhost \
        -addext basicConstraints=CA:FALSE -CA "$SCRATCH/ca.pem" -CAkey "$SCRATCH/ca.key" \
        -keyout "$SCRATCH/relay.key" -out "$SCRATCH/relay.pem"
}

# wait_for TEXT LOG [TIMES]
wait_for() {
    local tries=1200
    until [[ -f $2 ]] && (($(grep -cF -- "$1" "$2") >= ${3:-1})); do
        ((tries-- > 0)) || die "$2 never held '$1': $(cat "$2")"
        sleep 0.1
    done
}

wait_for_port() {
    local tries=600
    until (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do
        ((tries-- > 0)) || die "Nothing listens on $1: $(cat proxy.log)"
        sleep 0.1
    done
}

on_host() { env -i HOME="$PWD/host" PATH="$PATH" "$@" --set 'discovery.ports=[]'; }

stop_all() {
    [[ -z ${PEER:-} ]] || kill -- "-$PEER" 2>/dev/null || true
    stop_jobs
}

# start_server [SETTING...]: sets $RELAY to its port.
start_server() {
    mkdir -p host/.prill peer/project
    trap stop_all EXIT
    {
        say 'remote_exec:'
        printf '  %s\n' "bootstrap_access_secret: $SECRET" 'relay_bind: 127.0.0.1:0' "$@"
    } >host/.prill/config.yaml
    env -i HOME="$PWD/host" "$PRILL_BIN" --server --json >server.log 2>&1 &
    wait_for '"url"' server.log
    RELAY=$(head -n 1 server.log | jq -r '.url | split(":") | last')
}

start_tls_server() { start_server "tls_cert: $SCRATCH/relay.pem" "tls_key: $SCRATCH/relay.key"; }

# bootstrap URL: the peer fetches the server's own binary.
bootstrap() {
    local home=$PWD/peer
    (cd peer/project && exec "${DETACHED[@]}" env -i HOME="$home" PATH="$PATH" PRILL_PEER_NAME=box \
        CURL_CA_BUNDLE="$SCRATCH/ca.pem" RC_HOST="$1" RC_BOOTSTRAP_SECRET="$SECRET" sh -c "$LINE") >peer.log 2>&1 &
    PEER=$!
    wait_for 'Online as box' peer.log
    cmp "$PRILL_BIN" peer/.prill/relay/prill-*
}

# With more output than one WebSocket message holds.
runs_a_command() {
    rm -f peer/project/made
    on_host "$TOOLS/python" -B "$ROOT/scripts/real/one_command.py" 'seq 300000 | tee made' \
        "$PRILL_BIN" --yes --remote relay://box >result
    expect 'the last line that the model saw' "$(grep -cx 300000 result)" 1
    expect "the peer's file" "$(tail -n 1 peer/project/made)" 300000
}

over_own_tls() {
    start_tls_server
    bootstrap "https://localhost:$RELAY"
    runs_a_command
}

# refuses_to_join WORDS URL [OPTION...]
refuses_to_join() {
    local words=$1
    shift
    ! env -i HOME="$PWD/peer" PRILL_BOOTSTRAP_TOKEN=bt_unused "$PRILL_BIN" relay join "$@" >said 2>&1 || die 'It joined.'
    grep -F -- "$words" said || die "It said: $(cat said)"
}

checks_certificates() {
    start_tls_server
    refuses_to_join CURL_CA_BUNDLE "https://localhost:$RELAY"
    refuses_to_join 'for a private CA' "https://localhost:$RELAY" --ca-file "$SCRATCH/other-ca.pem"
    refuses_to_join 'check the name' "https://127.0.0.1:$RELAY" --ca-file "$SCRATCH/ca.pem"
    ! grep refused server.log || die 'The token was sent.'
    refuses_to_join 'wrong, expired or used' "https://localhost:$RELAY" --ca-file "$SCRATCH/ca.pem"
}

refuses_another_key() {
    ! on_host "$PRILL_BIN" --server --set remote_exec.relay_bind=127.0.0.1:0 \
        --set "remote_exec.bootstrap_access_secret=$SECRET" --set "remote_exec.tls_cert=$SCRATCH/relay.pem" \
        --set "remote_exec.tls_key=$SCRATCH/ca.key" 2>said || die 'It started.'
    grep 'belong together' said
}

# It drops a connection that is silent for three seconds, and serves the relay below a path.
start_nginx() {
    cat >nginx.conf <<END
daemon off;
master_process off;
user $(id -un) $(id -gn);
pid $PWD/nginx.pid;
events {}
http {
    access_log off;
    $(for kind in client_body proxy fastcgi uwsgi scgi; do say "${kind}_temp_path $PWD/nginx;"; done)
    server {
        listen 127.0.0.1:$FRONT ssl;
        ssl_certificate $SCRATCH/relay.pem;
        ssl_certificate_key $SCRATCH/relay.key;
        location /prill/ {
            proxy_pass http://127.0.0.1:$RELAY/;
            proxy_http_version 1.1;
            proxy_set_header Upgrade \$http_upgrade;
            proxy_set_header Connection upgrade;
            proxy_read_timeout 3s;
        }
    }
}
END
    PATH=$CACHE/relay/sbin:$TOOLS nginx -e stderr -p "$PWD" -c "$PWD/nginx.conf" >proxy.log 2>&1 &
    PROXY=$!
    wait_for_port "$FRONT"
}

through_nginx() {
    FRONT=$(free_port)
    start_server "public_url: https://localhost:$FRONT/prill" 'heartbeat_interval_sec: 0.5'
    start_nginx
    bootstrap "https://localhost:$FRONT/prill"
    runs_a_command
    sleep 5
    ! grep reconnecting peer.log || die 'Heartbeats did not keep the connection open.'
    kill -9 "$PROXY"
    wait_for 'cannot reach the relay' peer.log
    start_nginx
    wait_for 'Online as box' peer.log 2
    runs_a_command
}

through_caddy() {
    FRONT=$(free_port)
    start_server "public_url: https://localhost:$FRONT"
    cat >Caddyfile <<END
{
    admin off
    auto_https off
    ocsp_stapling off
}
https://localhost:$FRONT {
    bind 127.0.0.1
    tls $SCRATCH/relay.pem $SCRATCH/relay.key
    reverse_proxy 127.0.0.1:$RELAY
}
END
    env -i HOME="$PWD" "$TOOLS/caddy" run >proxy.log 2>&1 &
    wait_for_port "$FRONT"
    bootstrap "https://localhost:$FRONT"
    runs_a_command
}

slow_tests() {
    (cd "$ROOT" && "${CARGO:-cargo}" test --locked --test e2e -- --ignored relay::slow) 2>&1 | tee tests.log
    grep -q '^test result: ok. [1-9]' tests.log || die 'No test was run.'
}

make_certificates
check_shared_tests "$TRANSPORT"
check 'tokens are renewed; frozen ends, slow reads and idle connections are noticed' slow_tests
check "the line works over the relay's own TLS, with a private CA" over_own_tls
check 'a peer sends its token only to a certificate that it trusts' checks_certificates
check "a key that is not the certificate's starts no server" refuses_another_key
check 'behind nginx, heartbeats keep the link, and the peer outlasts a restart' through_nginx
check 'the line works behind Caddy' through_caddy
