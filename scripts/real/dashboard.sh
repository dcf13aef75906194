# shellcheck shell=bash
# quick: Every page of the dashboard in Chromium, against a scripted model

# shellcheck source=scripts/lib/web.sh
source "$ROOT/scripts/lib/web.sh"
open_web
find_chromium

# One browser serves all the checks, since it is slow to start.
in_browser suite | while read -r status claim; do record "$status" "$claim"; done
