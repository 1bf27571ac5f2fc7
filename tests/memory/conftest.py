from tests.tui.conftest import picture

__all__ = ["picture"]
