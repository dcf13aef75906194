# shellcheck shell=bash
# quick: Requests on every wire, against the types in the vendors' own SDKs

python_env vendors "$ROOT/scripts/real/vendor-requirements.txt"
check "requests are valid by each vendor's types and rules" \
    "$CACHE/vendors/bin/python" "$ROOT/scripts/real/vendor_schemas.py"
