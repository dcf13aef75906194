# shellcheck shell=bash
# SmolLM2 on Ollama or llama.cpp, and a prill that can reach nothing else. Needs base.sh.

# The window that SmolLM2 was trained for.
WINDOW=8192
START_SECONDS=180

model_file() { say "$CACHE/models/smollm2-$1-q8_0.gguf"; }

# server_spec ollama|llamacpp
server_spec() {
    local spec='ollama >=0.20'
    [[ $1 == ollama ]] || spec='llama.cpp >=8600'
    # The CUDA builds are gigabytes larger. On macOS the default build uses the GPU.
    [[ $(uname -s) != Linux ]] || spec="$spec cpu*"
    say "$spec"
}

has_server() { is_installed "$1" "$1 $(server_spec "$1")"; }

# fetch_model 135M|360M|1.7B
fetch_model() {
    local file
    file=$(model_file "$1")
    [[ ! -f $file ]] || return 0
    python_env converter "$ROOT/scripts/lib/converter-requirements.txt"
    say "Downloading SmolLM2-$1-Instruct and converting it to $file."
    mkdir -p "$CACHE/models"
    HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_IMPLICIT_TOKEN=1 HF_HOME=$CACHE/huggingface \
        "$CACHE/converter/bin/python" "$ROOT/scripts/lib/smol_to_gguf.py" "$1" "$file"
}

# launch COMMAND...: starts a server on port 0, so that the system picks a free one, and reads
# $PORT from its log once it is ready.
launch() {
    local deadline=$((SECONDS + START_SECONDS)) server
    SERVER_LOG=$SCRATCH/server.log
    : >"$SERVER_LOG"
    "${CLEAN_ENV[@]}" "$@" </dev/null >>"$SERVER_LOG" 2>&1 &
    server=$!
    while kill -0 "$server" 2>/dev/null && ((SECONDS < deadline)); do
        PORT=$(sed -n 's/.*[Ll]istening on .*127\.0\.0\.1:\([1-9][0-9]*\).*/\1/p' "$SERVER_LOG")
        URL=http://127.0.0.1:$PORT
        [[ -z $PORT ]] || return 0
        sleep 0.2
    done
    tail -n 20 "$SERVER_LOG" >&2
    die "The server did not start; the end of its log is above."
}

start_ollama() {
    local ollama=$CACHE/ollama/bin/ollama
    launch OLLAMA_HOST=127.0.0.1:0 OLLAMA_NO_CLOUD=1 OLLAMA_MODELS="$CACHE/models/ollama-$1" "$ollama" serve
    URL_SETTING=OLLAMA_BASE_URL=$URL
    local client=("${CLEAN_ENV[@]}" OLLAMA_HOST="$URL" "$ollama")
    "${client[@]}" show "$MODEL" >/dev/null 2>&1 && return
    say "FROM \"$(model_file "$1")\"" >"$SCRATCH/Modelfile"
    quietly "Ollama did not import the model; check the free space in $CACHE." \
        "${client[@]}" create "$MODEL" --file "$SCRATCH/Modelfile"
}

start_llamacpp() {
    # Threads that spin while they wait are many times slower on a busy machine.
    launch OMP_WAIT_POLICY=passive "$CACHE/llamacpp/bin/llama-server" --poll 0 --host 127.0.0.1 --port 0 \
        --parallel 1 --model "$(model_file "$1")" --alias "$MODEL" --ctx-size "$WINDOW"
    URL_SETTING=LLAMACPP_BASE_URL=$URL
}

# serve ollama|llamacpp SIZE: installs what is missing, and sets $SERVER, $MODEL, $PORT and $URL.
# The server runs until the script ends.
serve() {
    SERVER=$1
    MODEL=smollm2:$(tr '[:upper:]' '[:lower:]' <<<"$2")
    CLEAN_ENV=(env -i HOME="$SCRATCH/home" PATH="$PATH" TERM="${TERM:-dumb}")
    mkdir -p "$SCRATCH/home"
    conda_env "$SERVER" "$(server_spec "$SERVER")"
    fetch_model "$2"
    "start_$SERVER" "$2"
    say "$SERVER serves $MODEL at $URL."
}

# prill with none of the user's keys or settings. It looks for no server, unless told to again.
clean_prill() {
    "${CLEAN_ENV[@]}" PRILL_HOME="$SCRATCH/home/.prill" ${URL_SETTING:+"$URL_SETTING"} \
        "$PRILL_BIN" --set 'discovery.ports=[]' "$@"
}

served_prill() { clean_prill --provider "$SERVER" --model "$MODEL" "$@"; }
