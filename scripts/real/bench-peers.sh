# shellcheck shell=bash
# quick: The bench's files against cupel, and its intervals against SciPy

python_env bench "$ROOT/scripts/real/bench-requirements.txt"
oracle=(env PRILL_BIN="$PRILL_BIN" PYTHONPATH="$ROOT/scripts/lib"
    "$CACHE/bench/bin/python" -B "$ROOT/scripts/real/bench_oracle.py")
check "cupel lists and shows a run of prill's, and prill reads one of cupel's" "${oracle[@]}" cupel
check 'Intervals and paired comparisons agree with SciPy' "${oracle[@]}" scipy
