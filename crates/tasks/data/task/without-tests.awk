# Switches off the top-level test items of a Rust file, so that the task's own can be added at its end.
# It knows enough of Rust to tell code from comments, strings and characters.

function is_test(text) {
    gsub(/[ \t]/, "", text)
    return text ~ /^#\[(cfg\(test\)|cfg\(all\(([^()]*,)?test[,)]|([a-z_]+::)*test(\]|\())/
}

{
    from = 1
    for (at = 1; at <= length($0); at++) {
        one = substr($0, at, 1)
        two = substr($0, at, 2)
        if (closer != "") {
            if (one == "\\" && !is_raw) at++
            else if (substr($0, at, length(closer)) == closer) { at += length(closer) - 1; closer = "" }
        } else if (two == "/*") { comments++; at++ }
        else if (comments) { if (two == "*/") { comments--; at++ } }
        else if (two == "//") break
        else if (one == "\"") { closer = one; is_raw = 0 }
        else if (one == "r" && match(substr($0, at, 260), /^r#*"/)) {
            closer = "\"" substr($0, at + 1, RLENGTH - 2)
            is_raw = 1
            at += RLENGTH - 1
        } else if (one == "'") { if (match(substr($0, at, 14), /^'(\\.[^']*|[^\\'])'/)) at += RLENGTH - 1 }
        else if (index("{([", one)) depth++
        else if (index("})]", one)) depth--
        else if (one == "#" && !depth && is_test(substr($0, at))) {
            printf "%s#[cfg(any())] ", substr($0, from, at - from)
            from = at
        }
    }
    print substr($0, from)
}
