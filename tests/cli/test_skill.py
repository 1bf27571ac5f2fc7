from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.skills import load_skills

TEXT = "---\nname: fix-issue\ndescription: Fix\ndisable-model-invocation: true\n---\nFix $ARGUMENTS.\n"


def test_a_file_or_a_folder_is_added_as_it_is_and_its_command_fills_in_arguments(
    home, cli, chat, server, tmp_path
):
    write_text(tmp_path / "fix.md", TEXT)
    write_text(tmp_path / "My PDF/SKILL.md", "---\ndescription: d\n---\nRun it.")
    write_text(tmp_path / "My PDF/scripts/run.sh", "true", mode=0o755)
    assert "/fix-issue uses it" in cli("skill", "add", "fix", "--file", tmp_path / "fix.md").stderr
    assert cli("skill", "add", tmp_path / "My PDF").exit_code == 0
    assert (home.skills / "fix/SKILL.md").read_text() == TEXT
    assert (home.skills / "My-PDF/scripts/run.sh").stat().st_mode & 0o100

    write_text(tmp_path / "bad.md", "---\nname: [\n---\n")
    (tmp_path / "empty").mkdir()
    for source, cause in (
        ("fix.md", "exists"),
        ("bad.md", "bad.md, line"),
        ("empty", "no SKILL.md"),
        ("x", "no file"),
    ):
        assert cause in cli("skill", "add", tmp_path / source).stderr
    assert [skill.name for skill in load_skills(home)] == ["My-PDF", "fix-issue"]

    client = chat()
    client.say("/fix-issue 12 \\1")
    assert "Fix 12 \\1." in server.requests[-1].prompt and "fix-issue" not in server.requests[-1].system
    write_text(home.skills / "broken/SKILL.md", "Just text.")
    assert "front matter is missing" in client.say("/broken").end["message"]
    client.say("/wildgecu how do I add a server?")
    assert "wildgecu/configuration" in server.requests[-1].prompt
