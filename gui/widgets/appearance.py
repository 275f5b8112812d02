"""The window's look: a palette and a style sheet made from the theme, and icons tinted to match."""

from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

from quantscope.gui.widgets import theme
from quantscope.resources import icons

THEMES = {"system": Qt.ColorScheme.Unknown, "light": Qt.ColorScheme.Light, "dark": Qt.ColorScheme.Dark}
_ICONS = Path(icons.__file__).parent
_PRIMARY = QColor("#1a66e0")  # under white text in either theme
_SHEET = Template("""
QLabel[tone="muted"] { color: $muted; }
QLabel[tone="warning"] { color: $warning; }
QLabel[tone="error"] { color: $error; }
QLabel[tone="accent"] { color: $accent; }
QLabel:disabled { color: $disabled; }
QToolTip { color: $text; background: $surface; border: 1px solid $border; padding: 4px; }
QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }
QMenuBar { background: $window; }
QToolBar { background: $window; border: 0; border-bottom: 1px solid $rule; padding: 0 8px 3px 6px; }
QToolBar::separator { background: $rule; width: 1px; margin: 5px 6px; }
QToolButton { border: 1px solid transparent; border-radius: 5px; padding: 3px; }
QToolBar QToolButton { padding: 3px 6px; }
QToolButton:hover, QToolButton:checked { background: $hover; }
QToolButton:pressed { background: $rule; }
QToolButton#corner { color: $muted; margin-right: 6px; background: none; }
QToolButton#corner:hover { background: $hover; }
QToolButton#menu { padding-right: 14px; }
QToolButton#menu::menu-indicator {
    image: url("$icons/down.svg"); width: 12px; subcontrol-position: center right; right: 2px;
}
QToolButton#disclosure { color: $muted; background: none; padding: 2px 0; }
QPushButton { background: $surface; border: 1px solid $border; border-radius: 5px; padding: 4px 12px; }
QPushButton:hover { background: $hover; }
QPushButton:pressed, QPushButton:checked { background: $selection; }
QPushButton:checked { border-color: $accent; }
QPushButton:flat { background: none; border-color: transparent; color: $accent; padding: 2px 4px; }
QPushButton:flat:hover { background: $hover; }
QPushButton#primary, QPushButton:default { background: $primary; border-color: $primary; color: white; }
QPushButton#primary:hover, QPushButton#primary:focus { background: $primary_hover; }
QPushButton#segment { padding: 3px 4px; }
QLineEdit, QComboBox, QAbstractSpinBox {
    background: $surface; border: 1px solid $border; border-radius: 5px; padding: 2px 5px;
    selection-background-color: $primary; selection-color: white;
}
QComboBox { padding-left: 7px; combobox-popup: 0; }
QComboBox::drop-down { border: 0; width: 20px; }
QComboBox::down-arrow { image: url("$icons/down.svg"); width: 12px; height: 12px; }
QComboBox QAbstractItemView { background: $surface; border: 1px solid $border; outline: 0; }
QAbstractSpinBox::up-button, QAbstractSpinBox::down-button { border: 0; width: 16px; }
QAbstractSpinBox::up-arrow { image: url("$icons/up.svg"); width: 10px; height: 10px; }
QAbstractSpinBox::down-arrow { image: url("$icons/down.svg"); width: 10px; height: 10px; }
QLineEdit:focus, QComboBox:focus, QAbstractSpinBox:focus, QPushButton:focus, QToolButton:focus {
    border-color: $accent;
}
QLineEdit:disabled, QComboBox:disabled, QAbstractSpinBox:disabled, QPushButton:disabled,
QPushButton#primary:disabled { background: $window; border-color: $rule; color: $disabled; }
QPushButton:checked:disabled { background: $hover; }
QPushButton:flat:disabled { border-color: transparent; }
QCheckBox::indicator, QRadioButton::indicator {
    width: 12px; height: 12px; border: 1px solid $line; border-radius: 3px; background: $surface;
}
QRadioButton::indicator { border-radius: 7px; }
QCheckBox::indicator:checked, QRadioButton::indicator:checked {
    background: $primary; border-color: $primary;
}
QCheckBox::indicator:checked { image: url("$icons/check.svg"); }
QRadioButton::indicator:checked { image: url("$icons/dot.svg"); }
QCheckBox::indicator:disabled, QRadioButton::indicator:disabled {
    background: $window; border-color: $border;
}
QCheckBox::indicator:checked:disabled, QRadioButton::indicator:checked:disabled { background: $border; }
QSlider { min-height: 16px; }
QSlider::groove:horizontal { height: 4px; border-radius: 2px; background: $border; }
QSlider::sub-page:horizontal { border-radius: 2px; background: $primary; }
QSlider::sub-page:horizontal:disabled { background: $border; }
QSlider::handle:horizontal {
    width: 12px; margin: -5px 0; border-radius: 7px; background: white; border: 1px solid $line;
}
QSlider::handle:horizontal:focus { border-color: $accent; background: $selection; }
QSlider::handle:horizontal:disabled { background: $window; border-color: $border; }
QTabWidget::pane { border: 0; }
QTabBar { qproperty-drawBase: 0; }
QTabBar::tab { color: $muted; padding: 7px 12px 5px 12px; border-bottom: 2px solid transparent; }
QTabBar::tab:hover { color: $text; }
QTabBar::tab:selected { color: $text; border-bottom-color: $accent; }
QTabBar::tab:focus { background: $hover; }
QTableView::item { padding: 0 2px; }
QTableView::item:selected { background: $selection; color: $text; }
QHeaderView { background: $window; }
QHeaderView::section {
    background: $window; color: $muted; border: 0; border-bottom: 1px solid $rule; padding: 4px 5px;
}
QHeaderView::down-arrow { image: url("$icons/down.svg"); width: 10px; subcontrol-position: center right; }
QHeaderView::up-arrow { image: url("$icons/up.svg"); width: 10px; subcontrol-position: center right; }
QTreeView#outline { background: $window; outline: 0; }
QTreeView#outline::item { padding: 3px 3px 3px 0; }
QTreeView#outline::item:selected { background: $selection; color: $text; }
QTreeView#outline::branch:closed:has-children { image: url("$icons/right.svg"); }
QTreeView#outline::branch:open:has-children { image: url("$icons/down.svg"); }
QSplitter::handle { background: $rule; }
QScrollBar { background: transparent; }
QScrollBar:vertical { width: 11px; }
QScrollBar:horizontal { height: 11px; }
QScrollBar::handle { background: $border; border-radius: 3px; margin: 2px; min-height: 24px; min-width: 7px; }
QScrollBar::handle:horizontal { min-height: 7px; min-width: 24px; }
QScrollBar::handle:hover { background: $line; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: none; }
QStatusBar { border-top: 1px solid $rule; }
QStatusBar::item { border: 0; }
QProgressBar { border: 0; border-radius: 3px; background: $rule; max-height: 6px; }
QProgressBar::chunk { border-radius: 3px; background: $primary; }
QWidget#sheet { background: $canvas; }
QFrame#rule { background: $rule; }
QFrame#drop { border: 1px dashed $line; border-radius: 12px; background: $canvas; }
QFrame[level] { border-top: 1px solid $rule; background: $note_tint; }
QFrame[level="done"] { background: $done_tint; }
QFrame[level="warning"] { background: $warning_tint; }
QFrame[level="error"] { background: $error_tint; }
QFrame[level]:disabled { background: $stripe; }
""")


def set_up(application: QApplication, chosen: str) -> None:
    application.setStyle("Fusion")
    application.setWindowIcon(logo())
    application.styleHints().colorSchemeChanged.connect(_follow_scheme)
    choose_theme(chosen)


def choose_theme(chosen: str) -> None:
    """One of `THEMES`. The system is told too, since it draws the title bar and the file dialogs."""
    hints = QApplication.styleHints()
    if hints.property("started_dark") is None:  # all there is to go by where the system names no scheme
        hints.setProperty("started_dark", theme.current().is_dark)
    hints.setProperty("chosen_theme", chosen)
    hints.setColorScheme(THEMES[chosen])
    _follow_scheme()


def _follow_scheme() -> None:
    hints = QApplication.styleHints()
    known = [
        s for s in (THEMES[hints.property("chosen_theme")], hints.colorScheme()) if s is not THEMES["system"]
    ]
    set_dark(known[0] is Qt.ColorScheme.Dark if known else hints.property("started_dark"))


def set_dark(is_dark: bool) -> None:
    """Windows take their style sheet from the palette when it changes."""
    colours = _colours(theme.DARK if is_dark else theme.LIGHT)
    palette, role = QPalette(colours["surface"], colours["window"]), QPalette.ColorRole
    texts = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)
    roles = {
        "text": texts,
        "surface": (role.Base, role.ToolTipBase),
        "stripe": (role.AlternateBase,),
        "selection": (role.Highlight,),
        "muted": (role.PlaceholderText,),
        "accent": (role.Link, role.Accent),
    }
    for name, filled in roles.items():
        for each in filled:
            palette.setColor(each, colours[name])
    for each in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, each, colours["disabled"])
    QApplication.setPalette(palette)


def style_sheet() -> str:
    named = {name: colour.name() for name, colour in _colours(theme.current()).items()}
    return _SHEET.substitute(named, icons=_ICONS.as_posix())


def level_colour(level: str) -> QColor:
    return _colours(theme.current())[level]


def logo() -> QIcon:
    return QIcon(str(_ICONS / "quantscope.svg"))


def icon(name: str, colour: QColor | None = None) -> QIcon:
    """In the text's colour by default, so ask again when the theme changes."""
    colours, tinted = _colours(theme.current()), QIcon()
    for mode, tint in (
        (QIcon.Mode.Normal, colour or colours["text"]),
        (QIcon.Mode.Disabled, colours["disabled"]),
    ):
        picture = QPixmap(_ICONS / f"{name}.svg")
        with QPainter(picture) as painter:
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
            painter.fillRect(picture.rect(), tint)
        tinted.addPixmap(picture, mode)
    return tinted


def _colours(base: theme.Theme) -> dict[str, QColor]:
    window = QColor("#22262c" if base.is_dark else "#fcfcfd")
    levels = {
        "done": QColor("#4fd1a5" if base.is_dark else "#0b7a5a"),
        "note": base.accent,
        "warning": base.warning,
        "error": base.error,
    }
    tints = levels | {"warning": base.after}
    return {
        **{
            name: getattr(base, name)
            for name in ("text", "muted", "accent", "surface", "canvas", "border", "line")
        },
        **levels,
        **{f"{level}_tint": theme.mixed(window, colour, 0.14) for level, colour in tints.items()},
        "window": window,
        "rule": theme.mixed(window, base.border, 0.6),
        "hover": theme.mixed(window, base.text, 0.08),
        "stripe": theme.mixed(base.surface, base.text, 0.03),
        "disabled": theme.mixed(window, base.muted, 0.62),
        "selection": theme.mixed(window, base.accent, 0.26 if base.is_dark else 0.17),
        "primary": _PRIMARY,
        "primary_hover": _PRIMARY.darker(115),
    }
