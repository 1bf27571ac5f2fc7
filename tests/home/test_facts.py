import pytest

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.facts import replaced

MEMORY = """# Home

- **Lives** in Lyon.
- Has a cat,
  which is called Miso.
* Has a category of notes.

Works at Acme. Likes tea, e.g. sencha. 住在杭州。喜欢猫。
"""


@pytest.mark.parametrize(
    ("old", "new", "was", "becomes"),
    [
        ("lives in lyon", "Lives in Oslo.", "- **Lives** in Lyon.", "- Lives in Oslo."),
        ("- Has a cat", "", "- Has a cat,\n  which is called Miso.\n", ""),
        ("Acme", "", "Works at Acme. ", ""),
        ("sencha", "Likes coffee.", "Likes tea, e.g. sencha.", "Likes coffee."),
        ("杭州", "", " 住在杭州。", ""),
    ],
)
def test_only_the_quoted_fact_changes(old, new, was, becomes):
    assert replaced(MEMORY, old, new) == MEMORY.replace(was, becomes)


@pytest.mark.parametrize(
    ("old", "said"),
    [
        ("Has a", "Several facts"),
        ("Lives in Lille", "Quote one whole:\n- ..Lives"),
        ("Home", "No"),
        ("", "No"),
    ],
)
def test_a_quote_that_fits_no_fact_or_several_is_refused(old, said):
    with pytest.raises(UserError, match=said):
        replaced(MEMORY, old, "")
