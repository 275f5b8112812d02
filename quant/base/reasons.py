"""Why something was decided. Code looks at the code, and people read the text."""

from typing import NamedTuple


class Reason(NamedTuple):
    code: str
    text: str
