import pytest
from pytest_textual_snapshot import SVGImageExtension

from wildgecu_tui.tui import registry


@pytest.fixture
def picture(snapshot):
    """Use as `assert await screenshot(pilot) == picture`. `--snapshot-update` accepts a new look."""
    return snapshot.use_extension(SVGImageExtension)


@pytest.fixture
def chat_only(monkeypatch):
    """The app with no screen registered but the chat."""
    monkeypatch.setattr(registry, "TABS", registry.TABS[:1])
    monkeypatch.setattr(registry, "SLASH_ACTIONS", {})
    for name in ("NEW_AGENT", "INTERVIEW", "FIRST_RUN"):
        monkeypatch.setattr(registry, name, "")
