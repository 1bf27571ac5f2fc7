"""Seeing a turn's changes in the app, and taking them back."""

from tests.support.driving import click_on, open_app, say, see, see_no
from tests.support.model_server import Reply, call


async def test_changes_are_read_undone_and_redone_and_the_users_own_are_kept(
    home, configure, server, engine, tmp_path
):
    configure(permissions={"allow": ["write_file"]})
    (project := tmp_path / "project").mkdir()
    (project / "cart.py").write_text("free = 40\n")

    def files():
        return {path.name: path.read_text() for path in project.iterdir()}

    def writing(**contents):
        return Reply(calls=[call("write_file", path=f"{n}.py", content=text) for n, text in contents.items()])

    server.script(writing(one="1\n"), "One.", writing(cart="free = 50\n", page="print()\n"), "Two.")
    server.script(writing(three="3\n"), "Three.")
    async with open_app(home, work_dir=str(project), size=(80, 24)) as pilot:
        for prompt, reply in (("first", "One."), ("second", "Two."), ("third", "Three.")):
            await say(pilot, prompt)
            await see(pilot, reply, "/ for commands")
        (project / "mine.py").write_text("mine\n")
        await click_on(pilot, "Changed 2 files")
        assert "mine.py" not in await see(pilot, "Turn 2 of 3", "1 - free = 40", "1 + free = 50")
        await click_on(pilot, "Undo file")
        await see(pilot, "↶ cart.py", "Earlier", "Later", "Undo all", "Redo", "Turn or session")
        assert files()["cart.py"] == "free = 40\n"
        await pilot.press("r")
        await see_no(pilot, "↶ cart.py")
        await pilot.press("escape")
        for said in ('Undid 1 file of "third"', 'Undid 2 files of "second"'):
            await say(pilot, "/undo")
            await see(pilot, said)
        assert files() == {"cart.py": "free = 40\n", "one.py": "1\n", "mine.py": "mine\n"}


async def test_a_click_on_undo_takes_back_that_turn_after_asking(home, configure, server, engine, tmp_path):
    configure(permissions={"allow": ["write_file"]})
    (project := tmp_path / "project").mkdir()
    async with open_app(home, work_dir=str(project)) as pilot:
        for name in ("first", "second"):
            server.script(call("write_file", path=name, content="x"), f"Wrote the {name}.")
            await say(pilot, name)
            await see(pilot, f"Wrote the {name}.", "/ for commands")
        await click_on(pilot, "/undo")
        await see(pilot, 'This undoes 1 file of "first"')
        assert (project / "first").exists()
        await pilot.press("y")
        await see(pilot, '↶ Undid 1 file of "first"')
    assert [path.name for path in project.iterdir()] == ["second"]
