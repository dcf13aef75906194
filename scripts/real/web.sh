# shellcheck shell=bash
# quick: web_fetch and web_search through tinyproxy and microsocks, and over TLS

conda_env web-site 'python=3.12' openssl
TOOLS=$CACHE/web-site/bin
PATH=$PATH:$CACHE/proxies/usr/bin
LOGIN=me:Pw83kq7Vt

# conda-forge has neither. Debian's are unpacked into the cache, which needs no root.
fetch_proxies() {
    local advice='Install tinyproxy and microsocks, and run this again.' package
    command -v apt-get >/dev/null || die "$advice"
    local apt=(apt-get -o "Dir::State::Lists=$SCRATCH/lists" -o "Dir::Cache=$SCRATCH/apt")
    mkdir -p "$SCRATCH"/{lists/partial,apt,debs}
    cd "$SCRATCH/debs" || exit
    quietly "$advice" "${apt[@]}" update
    quietly "$advice" "${apt[@]}" download tinyproxy-bin microsocks
    for package in ./*.deb; do quietly "$advice" dpkg --extract "$package" "$CACHE/proxies"; done
}

free_port() { "$TOOLS/python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }

# listen NAME PORT COMMAND...: starts a server, whose log is $SCRATCH/NAME.log.
listen() {
    local name=$1 port=$2 tries=300
    shift 2
    "$@" </dev/null >>"$SCRATCH/$name.log" 2>&1 &
    until (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
        ((tries-- > 0)) || die "$name did not start: $(<"$SCRATCH/$name.log")"
        sleep 0.1
    done
}

start_servers() {
    mkdir "$SCRATCH/site"
    cd "$SCRATCH/site" || exit
    say '<nav>Menu</nav><h1>Welcome</h1>' >page.html
    say '{"results": [{"title": "Welcome", "url": "https://a.test/"}]}' >search
    quietly 'openssl made no certificate.' "$TOOLS/openssl" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
        -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE \
        -keyout ../key.pem -out ../certificate.pem
    SITE=$(free_port)
    listen site "$SITE" "$TOOLS/python" -m http.server --bind 127.0.0.1 "$SITE"
    TLS=$(free_port)
    listen tls "$TLS" "$TOOLS/openssl" s_server -accept "127.0.0.1:$TLS" -WWW -key ../key.pem -cert ../certificate.pem
    HTTP=$(free_port)
    printf '%s\n' "Port $HTTP" 'Listen 127.0.0.1' 'LogLevel Connect' "BasicAuth ${LOGIN/:/ }" >../tinyproxy.conf
    listen tinyproxy "$HTTP" tinyproxy -d -c ../tinyproxy.conf
    SOCKS=$(free_port)
    listen microsocks "$SOCKS" microsocks -i 127.0.0.1 -p "$SOCKS" -u "${LOGIN%:*}" -P "${LOGIN#*:}"
}

# use TOOL ARGUMENTS PROXY [VARIABLE=VALUE...]: leaves the result in the file `result`.
use() {
    local tool=$1 arguments=$2 proxy=$3 name
    shift 3
    for name in site tinyproxy microsocks; do : >"$SCRATCH/$name.log"; done
    env -i HOME="$PWD" PATH="$PATH" SSL_CERT_FILE="$SCRATCH/certificate.pem" "$@" \
        "$TOOLS/python" -B "$ROOT/scripts/real/one_call.py" "$tool" "$arguments" \
        "$PRILL_BIN" --yes --set 'discovery.ports=[]' --set web.allow_private_networks=true \
        --set "web.proxy=$proxy" --set "web.searxng.base_url=http://127.0.0.1:$SITE" | tee result
}

fetch() {
    local url=$1
    shift
    use web_fetch "{\"url\": \"$url/page.html\"}" "$@"
}

holds() { grep -qF -- "$2" "$1" || die "$1 does not hold '$2': $(<"$1")"; }
passed() { holds result Welcome && holds "$SCRATCH/$1.log" "$2"; }
saw_nothing() { ! grep -E 'GET|CONNECT|connected' "$SCRATCH/$1.log" || die "$1 was used."; }

through_http() {
    fetch "http://127.0.0.1:$SITE" "http://$LOGIN@127.0.0.1:$HTTP" NO_PROXY=127.0.0.1
    passed tinyproxy "GET http://127.0.0.1:$SITE/page.html"
    fetch "https://localhost:$TLS" "http://$LOGIN@127.0.0.1:$HTTP"
    passed tinyproxy "CONNECT localhost:$TLS"
}

through_socks() {
    fetch "http://localhost:$SITE" "socks5://$LOGIN@127.0.0.1:$SOCKS"
    passed microsocks "connected to 127.0.0.1:$SITE"
    # Only prill knows this name, so the proxy was given the address that was judged.
    fetch "http://site.localhost:$SITE" "socks5://$LOGIN@127.0.0.1:$SOCKS"
    passed microsocks "connected to 127.0.0.1:$SITE"
    fetch "https://localhost:$TLS" "socks5h://$LOGIN@127.0.0.1:$SOCKS"
    passed microsocks "connected to localhost:$TLS"
}

by_variables() {
    local proxy=http://$LOGIN@127.0.0.1:$HTTP
    fetch "http://127.0.0.1:$SITE" env "http_proxy=$proxy"
    passed tinyproxy page.html
    fetch "https://localhost:$TLS" env "ALL_PROXY=socks5h://$LOGIN@127.0.0.1:$SOCKS"
    passed microsocks "localhost:$TLS"
    fetch "http://127.0.0.1:$SITE" env "HTTP_PROXY=$proxy" NO_PROXY=127.0.0.0/8
    passed site page.html
    saw_nothing tinyproxy
    fetch "http://127.0.0.1:$SITE" direct "HTTP_PROXY=$proxy"
    passed site page.html
    saw_nothing tinyproxy
}

searches() {
    use web_search '{"query": "greeting"}' "http://$LOGIN@127.0.0.1:$HTTP"
    passed tinyproxy q=greeting
    use web_search '{"query": "greeting"}' "socks5://$LOGIN@127.0.0.1:$SOCKS"
    passed microsocks "127.0.0.1:$SITE"
}

is_refused() {
    local proxy
    for proxy in "http://me:Wr0ngWord7@127.0.0.1:$HTTP" "socks5://me:Wr0ngWord7@127.0.0.1:$SOCKS"; do
        fetch "http://127.0.0.1:$SITE" "$proxy"
        holds result 'Could not fetch'
        ! grep Wr0ng result || die 'The password is shown.'
        saw_nothing site
    done
}

checks_certificates() {
    fetch "https://localhost:$TLS" direct
    holds result '# Welcome'
    fetch "https://127.0.0.1:$TLS" direct
    holds result certificate
}

{ command -v tinyproxy && command -v microsocks; } >/dev/null || fetch_proxies
start_servers
check 'pages come through an HTTP proxy, also over TLS' through_http
check 'socks5 is given an address, and socks5h a name' through_socks
check 'env follows the variables, and direct ignores them' by_variables
check 'searches use the proxy' searches
check 'a proxy that refuses is not gone round' is_refused
check "a certificate must be for the page's host" checks_certificates
