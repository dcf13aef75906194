# shellcheck shell=bash
# Three small tasks, each in a new git project and judged by what it leaves behind. Needs base.sh.
# Each takes the command that runs prill.

# shellcheck disable=SC2034
TASKS=(change_a_port answer_a_question write_and_run_a_script)

plain_git() {
    env -i PATH="$PATH" GIT_CONFIG_NOSYSTEM=1 \
        git --no-pager -c user.name=prill -c user.email=prill@example.invalid "$@"
}

settings() { printf '[server]\nhost = localhost\nport = %s\nworkers = 4\n' "$1"; }

enter_project() {
    cd "$(mktemp -d "$SCRATCH/project.XXXXXX")" || exit
    settings 8080 >config.ini
    printf '# Release notes\n\nThe next release is called Juniper.\nIt ships on 14 March.\n' >NOTES.md
    plain_git init --quiet
    plain_git add .
    plain_git commit --quiet --message Start
}

# assign TASK COMMAND...: leaves what the model said in $ANSWER, and shows what it changed.
assign() {
    local task=$1 status=0
    shift
    enter_project
    say "\$ prill --yes \"$task\""
    ANSWER=$("$@" --yes --max-rounds 10 "$task" </dev/null) || status=$?
    say "$ANSWER"
    plain_git add --all
    plain_git diff --cached
    ((status != 130)) || exit 130
    ((status == 0)) || die "prill exited with $status."
}

changed_only() {
    local changed
    changed=$(plain_git diff --cached --name-only)
    [[ $changed == "$1" ]] || die "What changed was '$changed', and should have been '$1'."
}

change_a_port() {
    assign 'Change the port in config.ini from 8080 to 9090.' "$@"
    changed_only config.ini
    settings 9090 | cmp -s - config.ini || die "config.ini should differ in its port alone, now 9090."
}

answer_a_question() {
    assign 'According to NOTES.md, what is the next release called?' "$@"
    changed_only ''
    [[ $ANSWER == *Juniper* ]] || die "The answer does not name Juniper."
}

# The proof that the script ran is in the conversation: nothing here runs what a model wrote.
write_and_run_a_script() {
    local greeting='Hello from prill'
    assign "Write a shell script hello.sh that prints '$greeting', then run it." "$@"
    changed_only hello.sh
    grep -q "$greeting" hello.sh || die "hello.sh does not hold the greeting."
    "$@" export latest --format markdown | awk -v greeting="$greeting" '
        /^(\*\*|## )/ { section = $0 }
        section == "**Call: run_command**" && /(sh |\.\/)hello\.sh/ { was_run = 1 }
        section == "**Result: run_command**" && was_run && $0 == greeting { was_printed = 1 }
        END { exit !was_printed }' || die "No run of hello.sh printed the greeting."
}
