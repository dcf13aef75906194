# shellcheck shell=bash
# slow: The packaged VS Code extension in code-server and Chromium, against a scripted model

# shellcheck source=scripts/lib/web.sh
source "$ROOT/scripts/lib/web.sh"
# shellcheck source=scripts/lib/vscode.sh
source "$ROOT/scripts/lib/vscode.sh"

in_code_server suite | while read -r status claim; do
    case $status in
        ok | FAILED) record "$status" "$claim" ;;
        *) say "$status $claim" ;;
    esac
done
