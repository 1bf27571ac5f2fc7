"""The two themes, and the stylesheets."""

from pathlib import Path

from textual.theme import Theme


def stylesheet(name: str) -> Path:
    """`styles/<name>.tcss`: inside the package once it is installed, beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = package / "styles"
    return (folder if folder.is_dir() else package.parent / "styles") / f"{name}.tcss"


def _theme(name: str, *, muted: str, faint: str, line: str, keyword: str, **colors: str) -> Theme:
    green, ink, ground = colors["primary"], colors["foreground"], colors["background"]
    return Theme(
        name,
        primary=green,
        accent=green,
        success=green,
        secondary=colors["secondary"],
        warning=colors["warning"],
        error=colors["error"],
        foreground=ink,
        background=ground,
        surface=colors["surface"],
        panel=colors["panel"],
        dark=name == "dark",
        variables={
            "text-muted": muted,
            "text-disabled": faint,
            "code-keyword": keyword,
            "border": f"{green} 70%",
            "border-blurred": line,
            "block-cursor-foreground": ink,
            "block-cursor-background": f"{green} 22%",
            "block-cursor-text-style": "none",
            "block-cursor-blurred-background": f"{ink} 8%",
            "block-hover-background": f"{ink} 5%",
            "button-focus-text-style": "bold",
            "input-cursor-background": green,
            "input-cursor-foreground": ground,
            "input-selection-background": f"{green} 30%",
            "screen-selection-background": f"{green} 30%",
            "scrollbar": line,
            "scrollbar-hover": faint,
            "scrollbar-background": "transparent",
            "scrollbar-background-hover": "transparent",
            "scrollbar-background-active": "transparent",
        },
    )


DARK = _theme(
    "dark",
    primary="#9bd65c",
    secondary="#7cc4cf",
    warning="#ebb85e",
    error="#f07f6e",
    foreground="#e8e1d4",
    background="#181613",
    surface="#23201b",
    panel="#302c25",
    muted="#9d9484",
    faint="#6f685b",
    line="#3b362d",
    keyword="#d3a0e0",
)
LIGHT = _theme(
    "light",
    primary="#3c7a14",
    secondary="#19697a",
    warning="#96600a",
    error="#bb3524",
    foreground="#2c2820",
    background="#faf7ef",
    surface="#f0ebde",
    panel="#e3dccb",
    muted="#6e6656",
    faint="#9a917e",
    line="#d6cebb",
    keyword="#83399c",
)
