"""PDFs, images, other encodings and names that only look alike."""

import re

import pytest

from tests.support.documents import PNG, pdf
from wildgecu_tui.tools import documents


async def test_a_pdf_is_read_by_page_whatever_its_name(turn, put):
    put(turn.workdir / "paper.txt", pdf("First", "", "Third"))
    assert await turn.text("read_file", path="paper.txt", limit=2) == (
        "[Page 1 of 3]\nFirst\n\n[Page 2 of 3]\n[No text.]\n\n"
        "[Cut: there are more pages. Go on with offset=3.]"
    )
    assert await turn.text("read_file", path="paper.txt", offset=3) == "[Page 3 of 3]\nThird"
    assert "it has 3 pages" in await turn.text("read_file", path="paper.txt", offset=4)


async def test_following_the_notices_reads_a_page_that_is_longer_than_a_result(turn, put):
    put(turn.workdir / "a.pdf", pdf("\n".join(f"line {n} {'x' * 70}" for n in range(600)), "The end"))
    first = await turn.text("read_file", path="a.pdf")
    offset, column = map(int, re.search(r"offset=(\d+), column=(\d+)", first).groups())
    rest = await turn.text("read_file", path="a.pdf", offset=offset, column=column)
    assert "line 0 " in first and "line 0 " not in rest and "line 599 " in rest and rest.endswith("The end")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf("", ""), "probably a scan"),
        (pdf("Secret", locked=True), "locked with a password"),
        (pdf("Cut short")[:60], "damaged or incomplete"),
        (PNG + bytes(documents.MAX_IMAGE_BYTES), "limit of 5 MiB"),
    ],
    ids=["scan", "locked", "broken", "large image"],
)
async def test_a_document_that_cannot_be_read_names_the_cause(turn, put, data, cause):
    put(turn.workdir / "a.pdf", data)
    assert cause in await turn.failure("read_file", path="a.pdf")


async def test_a_pdf_past_a_limit_is_given_up(turn, put, monkeypatch):
    with put(turn.workdir / "large.pdf", pdf("a")).open("ab") as file:
        file.truncate(documents.MAX_PDF_BYTES + 1)
    assert "limit of 50 MiB" in await turn.failure("read_file", path="large.pdf")
    monkeypatch.setattr(documents, "_PDF_SECONDS", 0.00001)
    put(turn.workdir / "slow.pdf", pdf(*[""] * 500))
    assert "took too long" in await turn.failure("read_file", path="slow.pdf")


async def test_an_image_has_the_type_of_its_bytes(turn, put):
    put(turn.workdir / "shot.jpg", PNG), put(turn.workdir / "notes.gif", "GIF89a is a format")
    [image] = (await turn.call("read_file", path="shot.jpg")).images
    assert image.image_url.startswith("data:image/png;base64,iVBOR")
    assert await turn.text("read_file", path="notes.gif") == "GIF89a is a format"


async def test_no_accent_of_a_windows_1252_file_is_damaged(turn, put):
    file = put(turn.workdir / "menu.txt", "Café: 3\r\n".encode("cp1252"))
    read = await turn.text("read_file", path="menu.txt")
    assert "not UTF-8" in await turn.failure("write_file", path="menu.txt", content=read)
    assert "not UTF-8" in await turn.failure("edit_file", path="menu.txt", old_string="3", new_string="3 €")
    await turn.text("edit_file", path="menu.txt", old_string="3", new_string="4")
    assert file.read_bytes() == "Café: 4\r\n".encode("cp1252")


async def test_a_name_that_only_looks_the_same_is_found_unless_there_are_two(turn, put):
    put(turn.workdir / "Ann’s" / "Shot at 9.41\u202fAM.png", PNG)
    assert (await turn.call("read_file", path="Ann's/Shot at 9.41 AM.png")).images
    put(turn.workdir / "Ann’s" / "Shot at 9.41\u00a0AM.png", PNG)
    assert "No such file" in await turn.failure("read_file", path="Ann's/Shot at 9.41 AM.png")
