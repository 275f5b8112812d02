"""What the window remembers between runs. The keys are a promise: a change in meaning needs a new VERSION."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QStandardPaths

from quantscope.schema.errors import QuantscopeError
from quantscope.schema.output import staged

VERSION = 1
MOST_RECENT_FILES = 8


def user_settings_path() -> Path:
    folder = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericConfigLocation)
    return Path(folder, "quantscope", "settings.json")


class Settings:
    """Without a path nothing is stored. A file of another version is neither used nor overwritten."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self.folder = path, path and path.parent
        self._content: dict[str, Any] = {}
        self._read()

    @property
    def recent_files(self) -> list[Path]:
        stored = self._content.get("recent_files")
        names = [name for name in stored if isinstance(name, str)] if isinstance(stored, list) else []
        return [Path(name) for name in names[:MOST_RECENT_FILES]]

    def note_opened(self, path: Path) -> None:
        self._read()  # another window may have opened files since
        paths = list(dict.fromkeys([path, *self.recent_files]))[:MOST_RECENT_FILES]
        if paths != self.recent_files:
            self._store("recent_files", [str(path) for path in paths])

    def clear_recent_files(self) -> None:
        self._store("recent_files", [])

    @property
    def theme(self) -> str:
        stored = self._content.get("theme")
        return stored if stored in ("light", "dark") else "system"

    def store_theme(self, theme: str) -> None:
        self._store("theme", theme)

    @property
    def plots_are_folded(self) -> bool:
        return self._content.get("plots_folded") is True

    def store_plots_folded(self, are_folded: bool) -> None:
        self._store("plots_folded", are_folded)

    def layout(self, part: str) -> QByteArray:
        stored = self._content.get("layout")
        state = stored.get(part) if isinstance(stored, dict) else None
        return QByteArray.fromBase64(str(state or "").encode(errors="replace"))

    def store_layout(self, states: dict[str, QByteArray]) -> None:
        self._store(
            "layout", {part: bytes(state.toBase64().data()).decode() for part, state in states.items()}
        )

    def _read(self) -> None:
        with suppress(OSError, ValueError, RecursionError):
            content = json.loads(self._path.read_bytes()) if self._path else None
            if isinstance(content, dict) and content.get("version") == VERSION:
                self._content = content
            elif isinstance(content, dict) and "version" in content:
                self._path = None

    def _store(self, key: str, value: object) -> None:
        self._read()
        self._content = {"version": VERSION, **self._content, key: value}
        if self._path:
            with suppress(OSError, QuantscopeError):  # a read-only home must not stop the work
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with staged(self._path) as draft:  # not flushed: on a busy disk that would stall the window
                    draft.write_text(json.dumps(self._content, indent=2) + "\n", encoding="utf-8")
