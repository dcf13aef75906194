# shellcheck shell=bash
# quick: lookups and checked edits with pyright and TypeScript, which prill installs

# shellcheck source=scripts/lib/lsp.sh
source "$ROOT/scripts/lib/lsp.sh"

check 'Python, with pyright' serves python
check 'TypeScript, with the native server' serves typescript
check 'JavaScript, with the native server' serves javascript
