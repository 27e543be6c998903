"""Plain text as LaTeX that pdflatex compiles with no further package."""

import re
import unicodedata
from functools import cache

from pylatexenc.latexencode import get_builtin_uni2latex_dict

# Without the package latexsym, LaTeX defines these commands to raise an error.
LATEXSYM_COMMAND = re.compile(r"\\(sqsu[bp]set|leadsto)\b")
COMMANDS: dict[int, str] = {
    code: latex
    for code, latex in get_builtin_uni2latex_dict().items()
    if not LATEXSYM_COMMAND.search(latex)
} | {
    ord("|"): r"\textbar",
    ord('"'): r"\texttt{\char34}",
    # After the \\ that ends a row, these two would be its arguments.
    ord("["): "[",
    ord("*"): "*",
}
MATH_ONLY_COMMANDS = {"acute", "flat", "natural", "sharp", "Upsilon", "varepsilon"}
# The default font encoding, OT1, lacks these.
T1_COMMAND = re.compile(r"k|[dD][hHjJ]|th|TH|ng|NG|guil\w+|quote\w+base")
SCRIPT_COMMANDS = {"<super>": "textsuperscript", "<sub>": "textsubscript"}


def escape_latex(text: str) -> str:
    """Return LaTeX for `text`, on one line. A character with no glyph prints as `[U+4E2D]`."""
    normalized = unicodedata.normalize("NFC", " ".join(text.split()))
    escaped = "".join(map(_escape_character, normalized))
    return re.sub(r"([-`'!?])(?=[-`'])", r"\1{}", escaped)  # no ligatures: -- stays two hyphens


@cache
def _escape_character(character: str) -> str:
    tag, _, base_codes = unicodedata.decomposition(character).partition(" ")
    base_text = unicodedata.normalize("NFKC", character)
    if tag in SCRIPT_COMMANDS and base_codes:
        return rf"\{SCRIPT_COMMANDS[tag]}{{{escape_latex(base_text)}}}"
    fallback = escape_latex(base_text) if tag == "<font>" else f"{{[U+{ord(character):04X}]}}"
    if ord(character) not in COMMANDS:
        return character if character.isascii() and character.isprintable() else fallback
    latex = COMMANDS[ord(character)]
    names = [name for name in re.findall(r"\\([A-Za-z]+)", latex) if name != "ensuremath"]
    if MATH_ONLY_COMMANDS.intersection(names) and "ensuremath" not in latex:
        latex = rf"\ensuremath{{{latex}}}"
    elif any(map(T1_COMMAND.fullmatch, names)):
        latex = rf"\fontencoding{{T1}}\selectfont{latex}"
    if character > "\xff":
        # pylatexenc also uses the commands of packages that the document may not load.
        for name in names:
            latex = rf"\ifdefined\{name} {latex}\else {fallback}\fi"
    return f"{{{latex}}}"
