# shellcheck shell=bash
# slow: The docx, pptx, xlsx and pdf skills' recipes inside the sandbox, with LibreOffice; and a screenshot

# shellcheck source=scripts/lib/skills.sh
source "$ROOT/scripts/lib/skills.sh"
# shellcheck source=scripts/lib/web.sh
source "$ROOT/scripts/lib/web.sh"

if ! type -P soffice pdftotext >/dev/null; then
    advice="Install LibreOffice and poppler, and run this again."
    if ((EUID != 0)) || ! type -P apt-get >/dev/null; then die "$advice"; fi
    say "Installing LibreOffice."
    quietly "$advice" apt-get update
    quietly "$advice" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        libreoffice-writer libreoffice-calc libreoffice-impress poppler-utils fonts-liberation fonts-crosextra-carlito
fi
PICTURES=$CACHE/skill-pictures
rm -rf "$PICTURES"
mkdir -p "$PICTURES"

# Only the install has the network, and this machine's way to reach PyPI.
fetch_libraries() {
    local before=("${GIVEN[@]}") name
    fails recipes "$1" '\.save\(|\.build\('
    said 'The libraries are not installed yet'
    for name in $(compgen -e | grep -iE '^(PIP_|SSL_CERT_)|_proxy$' || true); do GIVEN+=("$name=${!name}"); done
    recipes "$1" --install --set sandbox.network=true
    GIVEN=("${before[@]}")
}

# follow SKILL PAGES: every block runs, and the model is shown that many pictures.
follow() {
    recipes "$1" .
    said "Pages: $2"
    expect 'pictures that the model opened' "$(grep -c '^\[.*[0-9]\.png' ../result)" "$2"
    expect 'strays in the project' "$(find . -mindepth 1 -maxdepth 1 ! -name .git ! -name "*.$1")" ''
}

# keep PDF NAME: poppler is a second reader, apart from the skills' own. Its text goes in ../text.
keep() {
    pdftoppm -png -r 60 "$1" "$PICTURES/$2"
    pdftotext -layout "$1" - | tr -s ' ' | tee ../text
}

word() {
    enter_project
    fetch_libraries docx
    follow docx 1
    said 'within [-30-][- days-][+14 days+] of delivery.' 'Build | 120 | 14,400' 'Comment by prill: Is there a cap?'
    keep "$TEMPORARY"/converted.*/terms-reviewed.pdf docx
    has ../text 'Service terms' '30 days14 days' 'Build 120 14,400'
}

powerpoint() {
    enter_project
    fetch_libraries pptx
    follow pptx 4
    said 'Customer support in 2025' '(9.5, 7.0, 5.5, 4.0)' 'Notes: Routing began in April.'
    expect 'the order' "$(grep '^Slide' ../result | xargs)" 'Slide 1 (Title Slide) Slide 2 (Title Only) Slide 3 (Title and Content)'
    fails said EMPTY
    keep "$TEMPORARY"/converted.*/support.pdf pptx
    has ../text 'Support in 2025' 9.5 'Billing 1,240 96%'
}

excel() {
    enter_project
    fetch_libraries xlsx
    follow xlsx 1
    said 'Parts lost: []' '=SUM(E2:E4) -> 3157.5' 'Errors: 0'
    keep "$TEMPORARY"/converted.*/orders-25.pdf xlsx
    has ../text 'Total 23 3,157.50' 'Order value with tax'

    with_libraries -c 'import openpyxl as o; b = o.Workbook(); b.active["A1"] = "=1/0"; b.save("orders-25.xlsx")'
    fails recipes xlsx calculated=
    said 'Errors: 1 Sheet!A1 #DIV/0!'
}

pdf() {
    enter_project
    fetch_libraries pdf
    with_libraries - <<'END'
from reportlab.pdfgen.canvas import Canvas
form = Canvas("form.pdf")
form.acroForm.textfield(name="city", x=150, y=690)
form.acroForm.checkbox(name="agreed", x=150, y=635)
form.showPage()
form.save()
END
    follow pdf 3
    said 'Bolts & screws' 'Bolt M45 <steel> | 450 | 562.50' "agreed /Btn None ['/Off', '/Yes']"
    keep merged.pdf pdf
    expect 'tables with a header' "$(grep -c 'Part Count Value' ../text)" 3
    keep filled.pdf form
    has ../text Lisbon
}

with_libraries() { PYTHONPATH=$(echo "$FAKE_HOME"/.prill/sandbox/prill_skill_cache/*) "$TOOLS/python" "$@"; }

a_page_is_photographed() {
    find_chromium
    ln -sf "$CHROMIUM" "$SCRATCH/bin/chromium"
    enter_project
    say '<h1>It works</h1>' >page.html
    GIVEN+=("URL=file://$PWD/page.html")
    recipes ui-acceptance chromium
    said '1280'
    cp "$TEMPORARY"/*/page.png "$PICTURES"
}

check 'docx: made, tracked, commented on, read and drawn' word
check 'pptx: made, reordered, read and drawn' powerpoint
check 'xlsx: made, edited, calculated and drawn, and an error is caught' excel
check 'pdf: made, read, merged, filled and drawn' pdf
check 'ui-acceptance: Chromium takes a screenshot' a_page_is_photographed
say "       The pages are in $PICTURES, to look at."
