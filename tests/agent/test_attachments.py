"""The files that come with a prompt, and a project's notes, through the socket."""

from pathlib import Path

from tests.support.documents import PNG, pdf
from tests.support.model_server import call
from tests.support.sandbox import put


def test_a_prompt_attaches_documents_and_folders_and_names_what_is_missing(chat, server, home):
    put(Path.home() / "notes/dentist.md")
    put(home.workspace / "paper.pdf").write_bytes(pdf("Rent is due"))
    (home.workspace / "Shot at 9.41\u202fAM.png").write_bytes(PNG)
    turn = chat().say('See @paper.pdf, @~/notes/ @"Shot at 9.41 AM.png" and @gone.txt', attach=True)
    assert turn.end["status"] == "success" and "Nothing is attached for @gone.txt" in turn.notices
    assert all(part in server.requests[0].text for part in ("Rent is due", "dentist.md", "data:image/png"))


def test_an_image_that_a_tool_read_reaches_the_model(chat, server, home):
    put(home.workspace / "chart.png").write_bytes(PNG)
    server.script(call("read_file", path="chart.png"), "A dot.")
    assert chat().say("Look").end["content"] == "A dot." and "data:image/png" in server.requests[1].text


def test_notes_are_read_from_the_repositorys_root_down(chat, server, tmp_path):
    put(tmp_path / "AGENTS.md", "ABOVE"), put(tmp_path / "shop/.git/HEAD")
    put(tmp_path / "shop/CLAUDE.md", "\ufeffROOT\r\n")
    put(tmp_path / "shop/api/AGENTS.md", "NEAR"), put(tmp_path / "shop/api/CLAUDE.md", "SHADOWED")
    put(tmp_path / "loose/CLAUDE.md", "ALONE")
    for folder in ("shop/api", "loose"):
        chat(mode="code", work_dir=str(tmp_path / folder)).say("Hi")
    inside, loose = (request.system for request in server.requests if request.tools)
    assert "ROOT\n\nNEAR" in inside and "ABOVE" not in inside and "SHADOWED" not in inside
    assert "ALONE" in loose and "ABOVE" not in loose
