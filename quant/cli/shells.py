"""How each shell wants a command's words quoted."""

import re
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from quantscope.schema.errors import QuantscopeError

_BARE_ON_WINDOWS = re.compile(r"--?[a-z-]+|[A-Za-z][\w./:\\-]*|[0-9]{1,9}", re.ASCII)
# PowerShell takes typographic quotes for plain ones.
_LIVE_IN_POWERSHELL = re.compile('[$`"\u201c-\u201e]')
_SINGLE_QUOTES = re.compile("['\u2018-\u201b]")


class Shell(NamedTuple):
    label: str
    quote: Callable[[str], str]
    most_bytes: int  # of a line

    def join(self, words: Sequence[str]) -> str:
        return " ".join(map(self.quote, words))


def _for_posix(word: str) -> str:
    """Bytes of a path that are no UTF-8 would not survive the clipboard, so `printf` makes them."""
    parts = re.split("([\udc80-\udcff])", word)
    quoted = (
        f"\"$(printf '\\{ord(part) & 0xFF:o}')\"" if number % 2 else shlex.quote(part)
        for number, part in enumerate(parts)
        if part or not word
    )
    # zsh looks a word that starts with = up as a command.
    return "\\" * bool(re.fullmatch(r"=[\w@%+=:,./-]*", word, re.ASCII)) + "".join(quoted)


def _for_powershell(word: str) -> str:
    if _BARE_ON_WINDOWS.fullmatch(word):
        return word
    if not _LIVE_IN_POWERSHELL.search(word):
        return f'"{word}"'
    return "'" + _SINGLE_QUOTES.sub(r"\g<0>\g<0>", word) + "'"


def _for_cmd(word: str) -> str:
    """Quoted for the program, as the C runtime reads it, and then for cmd.exe, which reads it first."""
    if _BARE_ON_WINDOWS.fullmatch(word):
        return word
    if "\n" in word or "\r" in word:
        raise QuantscopeError("cmd.exe cannot pass a name with a line break in it. Use PowerShell or Python.")
    inner = re.sub(r'(\\*)("|\Z)', lambda found: 2 * found[1] + (found[2] and '\\"'), word)
    # Quotes do not protect a percent sign, and an inner quote ends their protection.
    return re.sub(r'[()%!^"<>&|]', r"^\g<0>", f'"{inner}"') if re.search('[%!"]', word) else f'"{inner}"'


SHELLS = {
    "posix": Shell("a POSIX shell", _for_posix, 100_000),  # Linux takes 128 KiB in one word.
    "powershell": Shell("PowerShell", _for_powershell, 32_000),
    "cmd": Shell("cmd.exe", _for_cmd, 8_000),
}
LOCAL_SHELLS = ("powershell", "cmd") if sys.platform == "win32" else ("posix",)
LOCAL_SHELL = LOCAL_SHELLS[0]
