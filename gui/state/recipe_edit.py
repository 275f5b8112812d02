"""One undoable change of the recipe."""

from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtGui import QUndoCommand

_Value = TypeVar("_Value")  # a recipe, or what the user says of the task


class RecipeEdit(QUndoCommand, Generic[_Value]):
    def __init__(
        self,
        apply: Callable[[_Value], None],
        before: _Value,
        after: _Value,
        description: str,
        gesture: object,
    ) -> None:
        super().__init__(description.replace("&", "&&"))  # it becomes a menu entry
        self._apply, self._before, self._after, self._gesture = apply, before, after, gesture

    def id(self) -> int:
        return -1 if self._gesture is None else 0

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, RecipeEdit) or other._gesture != self._gesture:
            return False
        self._after = other._after
        self.setObsolete(self._after == self._before)
        return True

    def redo(self) -> None:
        self._apply(self._after)

    def undo(self) -> None:
        self._apply(self._before)
