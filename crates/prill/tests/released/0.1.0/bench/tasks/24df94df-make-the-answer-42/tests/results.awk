# Reads a test runner's output, and prints "pass NAME" or "fail NAME" for each test, and for the exit code.
# Tests that share a name are numbered, and fail together. A skipped test is not printed.

function report(name, has_passed,    at) {
    while (tree != "/" && (at = index(name, tree))) name = substr(name, 1, at - 1) substr(name, at + length(tree))
    gsub(/[ \t]+/, " ", name)
    gsub(/[\001-\037\177]/, "", name)
    sub(/^ /, "", name)
    sub(/ $/, "", name)
    if (name == "") return
    if (!(name in times)) names[++count] = name
    times[name] += has_passed
    if (!has_passed) failed[name]
}

function after(pattern,    text) {
    text = $0
    sub(pattern, "", text)
    return text
}

function untimed(name) {
    sub(/ \(?[0-9.]+ ?m?s\)?$/, "", name)
    return name
}

BEGIN { tree = ENVIRON["TREE"] "/" }

{ gsub(/\033\[[0-9;]*[A-Za-z]|\r/, "") }

# cargo. A doctest is part of the code, and has a line number in its name.
/^ +Running .*deps\// {
    binary = after("^.*deps/")
    sub(/-[0-9a-f]+\)?$/, "", binary)
    next
}
/^test .* \.\.\. (ok|FAILED)$/ {
    if (!/\(line [0-9]+\)/) report(binary " " $2, $NF == "ok")
    next
}

# pytest -rpfE. A test whose subtest failed is also listed as passed.
/^PASSED [^ ]+::/ { report(after("^PASSED "), 1); next }
/^(FAILED|ERROR|SUBFAIL(ED)?.*) [^ ]+::/ {
    match($0, / [^ ]+\.[a-z]+::/)
    name = substr($0, RSTART + 1)
    if (match(name, /^[^ ]*\[/) && match(name, /\] - /)) name = substr(name, 1, RSTART)
    else if (name !~ /^[^ ]*\[/) sub(/ - .*/, "", name)
    report(name, 0)
    next
}

# unittest -v. A docstring or the test's own output may come between the name and the verdict.
/^(FAIL|ERROR): [A-Za-z0-9_]+ \([A-Za-z0-9_.]+\)/ { report($2 " " $3, 0); next }
/^[A-Za-z0-9_]+ \([A-Za-z0-9_]+\.[A-Za-z0-9_.]+\)( \.\.\. .*)?$/ { unit = $1 " " $2 }
unit != "" && /(^|\.\.\. )ok$/ { report(unit, 1); unit = ""; next }
unit != "" && /(^|\.\.\. )(FAIL|ERROR|skipped.*|expected failure|unexpected success)$/ { unit = ""; next }

# go test -v. The package is named after its tests.
/^ *--- (PASS|FAIL): / { go_names[++waiting] = $3; go_passes[waiting] = $2 == "PASS:"; next }
/^(ok|FAIL) *\t/ {
    for (at = 1; at <= waiting; at++) report($2 " " go_names[at], go_passes[at])
    waiting = 0
    next
}

# TAP: node --test, tape and tap. Only tape's assertions need the comment above them to tell them apart.
/^# / && !/^# Subtest/ { group = after("^# "); next }
/^ *(not )?ok [0-9]+/ {
    if (toupper($0) ~ / # (SKIP|TODO)/) next
    name = after("^ *(not )?ok [0-9]+ *")
    sub(/ # time=.*/, "", name)
    if (!sub(/^- /, "", name)) name = group ": " name
    report(name, $1 == "ok")
    next
}

# Ticks and crosses: jest --verbose, vitest's verbose reporter, mocha, ava and node's spec reporter.
/^(PASS|FAIL) +[^ ]/ { file = $2 " "; next }
/^ *(✓|✔|√) / { report(file untimed(after("^ *[^ ]+ ")), 1); next }
/^ *(✕|✖|✗|✘|×) / || /^    +[0-9]+\) / { report(file untimed(after("^ *[^ ]+ ")), 0); next }

END {
    for (at = 1; at <= count; at++) {
        name = names[at]
        if (name == "(exit code 0)") continue
        if (name in failed) print "fail " name
        else for (time = 1; time <= times[name]; time++) print "pass " name (time > 1 ? " #" time : "")
    }
    print (ENVIRON["STATUS"] == 0 ? "pass" : "fail") " (exit code 0)"
}
