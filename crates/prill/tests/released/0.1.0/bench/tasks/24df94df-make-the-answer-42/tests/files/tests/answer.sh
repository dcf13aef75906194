test "$(sh answer.sh)" = 42
