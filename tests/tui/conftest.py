import pytest
from pytest_textual_snapshot import SVGImageExtension


@pytest.fixture
def picture(snapshot):
    """Use as `assert await screenshot(pilot) == picture`. `--snapshot-update` accepts a new look."""
    return snapshot.use_extension(SVGImageExtension)
