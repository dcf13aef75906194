# shellcheck shell=bash
# quick: Signed requests to Bedrock, against botocore

python_env vendors "$ROOT/scripts/real/vendor-requirements.txt"
check 'SigV4 signatures agree with botocore' "$CACHE/vendors/bin/python" "$ROOT/scripts/real/sigv4_oracle.py"
