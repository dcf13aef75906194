"""A program in a tmux pane of its own, and a picture of what it shows."""

import html
import re
import shutil
import subprocess
import tempfile
import time
import unicodedata
from pathlib import Path

from agents import Launch

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 18, 14
FOREGROUND, BACKGROUND = "#d0d0d0", "#141414"
BASIC = "000 c33 3a3 ca3 47d a4b 3ab ccc 777 f55 5d5 fd5 69f d7e 5de fff".split()  # noqa: SIM905
EFFECTS = {
    1: "font-weight:bold",
    2: "opacity:.6",
    3: "font-style:italic",
    4: "text-decoration:underline",
    9: "text-decoration:line-through",
}
REVERSED = 7


class Pane:
    def __init__(self, launch: Launch, columns: int, rows: int) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.size, self.variables = (columns, rows), launch.variables
        size = ["-x", str(columns), "-y", str(rows)]
        stay = ["set-option", "-g", "remain-on-exit", "on", ";"]
        self.tmux(*stay, "new-session", "-d", *size, "-c", str(launch.folder), "env", *launch.command)

    def tmux(self, *arguments: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self.scratch.name}/socket", *arguments]
        return subprocess.run(command, env=self.variables, capture_output=True, text=True, check=True).stdout

    def type(self, text: str, *keys: str) -> None:
        """Types `text`, then presses `keys`, which go by tmux's names."""
        self.tmux("send-keys", "-l", "--", text)
        for key in keys:
            self.tmux("send-keys", key)

    def wait_for(self, text: str) -> None:
        deadline = time.monotonic() + 60
        while text not in (shown := self.tmux("capture-pane", "-p")):
            if time.monotonic() > deadline:
                raise SystemExit(f"The screen never showed {text!r}:\n{shown}")
            time.sleep(0.05)

    def photograph(self, path: Path, scale: int = 2) -> None:
        browser = shutil.which("chromium") or shutil.which("google-chrome")
        if browser is None:
            raise SystemExit("Neither chromium nor google-chrome is on PATH; install one and run this again.")
        page = Path(self.scratch.name, "screen.html")
        page.write_text(as_html(self.tmux("capture-pane", "-p", "-e", "-N")))
        width, height = self.size[0] * CELL_WIDTH + 2 * MARGIN, self.size[1] * CELL_HEIGHT + 2 * MARGIN
        flags = ["--headless", "--no-sandbox", "--hide-scrollbars", f"--user-data-dir={page.parent}/browser"]
        flags += [f"--window-size={width},{height}", f"--force-device-scale-factor={scale}"]
        subprocess.run([browser, *flags, f"--screenshot={path}", page], capture_output=True, check=True)

    def close(self) -> None:
        self.tmux("kill-server")
        self.scratch.cleanup()


def indexed(number: int) -> str:
    if number < 16:
        return f"#{BASIC[number]}"
    if number >= 232:
        return "#" + f"{8 + (number - 232) * 10:02x}" * 3
    steps = [(number - 16) // unit % 6 for unit in (36, 6, 1)]
    return "#" + "".join(f"{step and 55 + 40 * step:02x}" for step in steps)


class Pen:
    """The colours and effects that the escape codes so far have set."""

    def __init__(self) -> None:
        self.colours = [FOREGROUND, BACKGROUND]
        self.effects: set[int] = set()

    def set(self, parameters: str) -> None:
        codes = (int(code.partition(":")[0] or 0) for code in parameters.split(";"))
        for code in codes:
            layer, colour = divmod(code - 30, 10)
            if code == 0:
                self.colours, self.effects = [FOREGROUND, BACKGROUND], set()
            elif code < 10:
                self.effects.add(code)
            elif code < 30:
                self.effects -= {1, 2} if code == 22 else {code - 20}
            elif code in (38, 48) and next(codes) == 5:
                self.colours[layer] = indexed(next(codes))
            elif code in (38, 48):
                self.colours[layer] = f"rgb({next(codes)},{next(codes)},{next(codes)})"
            elif code in (39, 49):
                self.colours[layer] = (FOREGROUND, BACKGROUND)[layer]
            elif layer in (0, 1, 6, 7):
                self.colours[layer % 2] = indexed(colour + (8 if layer > 1 else 0))

    def css(self) -> str:
        ink, paper = self.colours[::-1] if REVERSED in self.effects else self.colours
        return ";".join([f"color:{ink}", f"background:{paper}", *(EFFECTS.get(n, "") for n in self.effects)])


def as_html(screen: str) -> str:
    pen, cells, edge = Pen(), [], None
    for codes, letter in re.findall(r"\x1b\[([\d;:]*)m|(.)", screen, re.DOTALL):
        if not letter:
            pen.set(codes)
        elif letter == "\n":
            cells.append("<br>")
        else:
            edge = edge or pen.colours[1]
            width = CELL_WIDTH * (2 if unicodedata.east_asian_width(letter) in "WF" else 1)
            cells.append(f'<span style="width:{width}px;{pen.css()}">{html.escape(letter)}</span>')
    font = f"15px/{CELL_HEIGHT}px 'DejaVu Sans Mono',monospace"
    style = f"body{{margin:{MARGIN}px;background:{edge};font:{font};white-space:pre}}"
    style += f"span{{display:inline-block;height:{CELL_HEIGHT}px;vertical-align:top}}"
    return f"<!doctype html><meta charset=utf-8><style>{style}</style><body>{''.join(cells)}"
