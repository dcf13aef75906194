#!/usr/bin/env bash
# Uses prefix/bin/prill as a new user would, in an empty home and never as root. For install.sh.
# Usage: install_use.bash CURL FILE_THAT_MUST_BE_OUT_OF_REACH

set -euxo pipefail
curl=("$1" --disable --silent --show-error --fail --noproxy '*')
[[ ! -e $2 ]]
one_command=$(dirname "$0")/one_command.py

mkdir -p home/project
user=()
if ((EUID == 0)); then
    chmod 711 .
    chown -R 65534:65534 home
    user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
fi
clean=(env -i HOME="$PWD/home" PATH="$PWD/prefix/bin:/usr/bin:/bin")
prill=("${user[@]}" prill --set 'discovery.ports=[]')
python=$(python3 -c 'import sys; print(sys.executable)')
cd home/project

"${clean[@]}" "$python" "$one_command" 'id -u >made' "${prill[@]}" --yes
[[ $(<made) -gt 0 ]]
"${clean[@]}" "${prill[@]}" revert latest
[[ ! -e made ]]

# Each of these reads data that is embedded.
[[ $("${clean[@]}" "${prill[@]}" providers) == *OPENROUTER_API_KEY* ]]
[[ $("${clean[@]}" "${prill[@]}" --provider ollama --model none <<</skills) == *prill-config* ]]
"${clean[@]}" "${prill[@]}" bench init
[[ -s eval-sets/eval-set.json ]]

mkfifo ../link
"${clean[@]}" "${prill[@]}" bench --no-open --port 0 >../link &
trap 'kill $!' EXIT
read -r said <../link
link=${said##* }
curl+=(--location --cookie ../cookies --cookie-jar ../cookies)
[[ $("${curl[@]}" "$link") == *main.js* ]]
set +x
[[ $("${curl[@]}" "${link%/*}/vendor/chart.js") == *Chart.js* ]]
