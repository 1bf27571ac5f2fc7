"""Driving the app as a user would, and reading its screen."""

import asyncio
from contextlib import asynccontextmanager

from textual.events import Key, Paste

from wildgecu_tui.tui.app import WildGecuApp

SMALL = (80, 24)


@asynccontextmanager
async def open_app(home, *, size=(120, 36), offline=False, **options):
    """Gives a pilot. The app joins the home's engine, or starts one; `offline`, it does neither."""
    app = WildGecuApp(home, **options)
    if offline:
        app.engine.run = lambda *_: asyncio.Event().wait()
    async with app.run_test(size=size, notifications=True) as pilot:
        await pilot.pause()
        yield pilot


def screen_rows(app):
    """All that is on the screen, under a dialog too, as the segments of each line."""
    with app._context():
        update = app.screen._compositor.render_update(full=True, screen_stack=app._background_screens)
    return [[segment for strip in line for segment in strip] for line in update.strips]


def screen_text(app):
    return "\n".join("".join(segment.text for segment in row).rstrip() for row in screen_rows(app))


async def wait_for(pilot, condition, timeout=30):
    """Until the condition holds. Gives its value."""
    deadline = asyncio.get_running_loop().time() + timeout
    while not (value := condition()):
        assert asyncio.get_running_loop().time() < deadline, f"Still waiting, at:\n{screen_text(pilot.app)}"
        await pilot.pause(0.03)
    return value


async def see(pilot, *texts):
    """Until all these are on the screen. Gives the screen's text."""

    def showing_all():
        shown = screen_text(pilot.app)
        return all(text in shown for text in texts) and shown

    return await wait_for(pilot, showing_all)


async def see_no(pilot, text):
    await wait_for(pilot, lambda: text not in screen_text(pilot.app))


async def write(pilot, text):
    """Put text into the focused field at once, which is far quicker than pressing each key."""
    pilot.app.post_message(Paste(text))
    await pilot.pause()


def burst(pilot, *keys):
    """The keys arrive all at once, as over a slow link."""
    for key in keys:
        pilot.app.post_message(Key("space" if key == " " else key, key if len(key) == 1 else None))


async def settle(pilot):
    """Until no layout or scroll is pending. Textual's own pause goes by CPU use, which load misleads."""
    await pilot.pause(0)
    screen = pilot.app.screen
    while screen.is_current and (screen._callbacks or screen._layout_required or screen._scroll_required):
        await pilot.pause(0.005)


async def click_on(pilot, text):
    """Click where the text is on the screen, once it has stopped moving."""
    await see(pilot, text)
    await wait_for(pilot, lambda: not pilot.app.screen.query("Button.-active"))  # just pressed, so deaf
    await settle(pilot)
    lines = (await see(pilot, text)).split("\n")
    y = next(y for y, line in enumerate(lines) if text in line)
    await pilot.click(offset=(lines[y].index(text), y))


async def screenshot(pilot):
    """The screen as SVG, with cursors that do not blink."""
    for field in pilot.app.screen.query("Input, TextArea"):
        field.cursor_blink = False
    await pilot.pause()
    await settle(pilot)
    return pilot.app.export_screenshot(simplify=True)


async def say(pilot, text):
    await write(pilot, text)
    await pilot.press("enter")


def draft(pilot):
    return pilot.app.tab.pane.prompt.text


async def fill(pilot, label, text):
    """Type over what the field with that label holds."""
    (field,) = (it for it in pilot.app.screen.query("Field") if it.query_one("Label").content == label)
    field.focus_control()
    await wait_for(pilot, lambda: field.has_focus_within)
    pilot.app.focused.select_all()
    await write(pilot, text)
