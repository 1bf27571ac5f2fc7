import logging

import pytest


@pytest.fixture
def logged(caplog):
    """Gives what the engine's log would hold so far."""
    caplog.set_level(logging.INFO, "wildgecu_tui")
    ours = lambda: (record for record in caplog.records if record.name.startswith("wildgecu_tui"))  # noqa: E731
    return lambda: "\n".join(map(caplog.handler.format, ours()))
