# shellcheck shell=bash
# quick: The bundled skills' recipes for data, settings, terminals and installing, inside the sandbox

# shellcheck source=scripts/lib/skills.sh
source "$ROOT/scripts/lib/skills.sh"

data_is_profiled() {
    enter_project
    printf '\357\273\277id,note\r\n007,"a,\r\nb"\r\n007,\r\n8\r\n' >data.csv
    printf '{"a": 1, "b": [{"c": null}]}\n{"a": "1"}\n' >data.jsonl
    recipes structured-data .
    said '{2: 2, 1: 1}' "'id': 2 distinct, 0 empty, commonest [('007', 2)" '1 a number' '1 a string' '1 b.[].c null'
}

# shellcheck disable=SC2016
a_stale_translation_is_found() {
    enter_project
    GIVEN+=(SOURCE=en.md TRANSLATION=fr.md)
    say 'Run `make` for {name}.' >en.md
    say 'Lancez `make` pour {name}.' >fr.md
    plain_git add .
    plain_git commit --quiet --message Start
    say 'It takes a minute.' >>en.md
    plain_git commit --quiet --all --message More
    recipes docs-translate .
    said '+It takes a minute.'
    say 'Lancez `make` pour {nom}.' >fr.md
    fails recipes docs-translate marks
    said '> {nom}'
}

a_draft_of_settings_is_checked() {
    enter_project
    GIVEN+=("DRAFT=$TEMPORARY/draft.yaml")
    say 'sandbox: {network: true}' >"$TEMPORARY/draft.yaml"
    recipes prill-config 'config check'
    said 'The settings are valid.'
    say 'sandbox: {netwrok: true, mode: open}' >"$TEMPORARY/draft.yaml"
    fails recipes prill-config 'config check'
    said 'sandbox.network' 'sandbox.mode'
}

a_terminal_is_driven() {
    enter_project
    recipes ui-acceptance tmux
    grep -qx 42 ../result
}

an_update_keeps_local_edits() {
    enter_project
    local source=$TEMPORARY/source own=.agents/skills/tidy name
    GIVEN+=("URL=file://$source" "SKILL_FOLDER=$source")
    plain_git init --quiet "$source"
    printf -- '---\nname: tidy\ndescription: Tidies\n---\nTidy.\n' >"$source/SKILL.md"
    for name in theirs ours both gone; do say first >"$source/$name"; done
    plain_git -C "$source" add .
    plain_git -C "$source" commit --quiet --message Start
    recipes skill-installer .
    [[ ! -e $own/.git ]]

    say local | tee $own/ours $own/both $own/added
    say second | tee "$source/theirs" "$source/both"
    rm "$source/gone"
    fails recipes skill-installer install.py
    said 'CONFLICT in both'
    expect 'the files' "$(cd $own && grep . [a-z]* --exclude SKILL.md | xargs)" \
        'added:local both:local both.upstream:second ours:local theirs:second'

    ln -s ../outside "$source/link"
    fails recipes skill-installer install.py
    said 'is a link'
}

check 'structured-data: a CSV and a JSONL file are profiled' data_is_profiled
check 'docs-translate: a stale passage and a lost placeholder are found' a_stale_translation_is_found
check 'prill-config: a draft is checked with an empty home' a_draft_of_settings_is_checked
check 'ui-acceptance: a program is driven in tmux' a_terminal_is_driven
check 'skill-installer: an update keeps local edits, and a link is refused' an_update_keeps_local_edits
