#!/usr/bin/env bash
# A language server for files in which each line that starts with `bad` is an error. It leaves a mark in its
# folder for each start. A text with `crash` in it ends the server, and one with `slow` is answered only once
# there is a file `release`; then the file `heard` says that prill has read the answer.
export LC_ALL=C
echo started >>starts

send() { printf 'Content-Length: %d\r\n\r\n%s' "${#1}" "$1"; }

field() { [[ $body =~ \"$1\":\"?([^\",\}]*) ]] && printf %s "${BASH_REMATCH[1]}"; }

place() { printf '{"start":{"line":%d,"character":0},"end":{"line":%d,"character":3}}' "$1" "$1"; }

# publish VERSION TEXT
publish() {
    local items='' number=0 line
    while read -r line; do
        [[ $line != bad* ]] || items+=",{\"range\":$(place $number),\"message\":\"$line\"}"
        number=$((number + 1))
    done <<<"${2//\\n/$'\n'}"
    send "{\"method\":\"textDocument/publishDiagnostics\",
        \"params\":{\"uri\":\"$(field uri)\",\"version\":$1,\"diagnostics\":[${items#,}]}}"
}

check() {
    local version text
    version=$(field version) text=$(field text)
    publish $((version - 1)) 'bad of an older version'
    case $text in
        *crash*) echo 'out of toys' >&2 && exit 3 ;;
        *slow*)
            until [[ -e release ]]; do sleep 0.05; done
            publish "$version" "$text"
            send '{"id":"heard","method":"workspace/workspaceFolders"}'
            ;;
        *) publish "$version" "$text" ;;
    esac
}

while read -r header && read -r _ && read -r -d '' -n "${header//[^0-9]/}" body; do
    case $(field method) in
        initialize) send "{\"id\":$(field id),\"result\":{\"capabilities\":{}}}" ;;
        textDocument/didOpen | textDocument/didChange) check ;;
        textDocument/definition)
            send "{\"id\":$(field id),\"result\":[{\"uri\":\"$(field uri)\",\"range\":$(place 0)},
                {\"uri\":\"file://$PWD/.env\",\"range\":$(place 0)}]}"
            ;;
        textDocument/*) [[ -z $(field id) ]] || send "{\"id\":$(field id),\"error\":{\"code\":-32601}}" ;;
        '') touch heard ;;
    esac
done
