test "$(sh answer.sh)" = 41
