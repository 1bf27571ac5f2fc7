import errno
import os
import stat

import pytest

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import FileError, read_text, write_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.skill_files import add_skill, remove_skill
from wildgecu_tui.home.skills import load_skills


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_option_wins_over_the_variable_which_wins_over_the_default(tmp_path, monkeypatch):
    assert Home.locate().root.name == ".wildgecu"
    monkeypatch.setenv("WILDGECU_HOME", str(tmp_path / "variable"))
    assert Home.locate().root.name == "variable"
    assert Home.locate(tmp_path / "option").root.name == "option"


def test_a_new_agent_has_its_files_in_a_private_home(empty_home):
    agent = empty_home.create_agent("Coder-2", "I code.", model="fast", description="Writes: code")
    assert mode(empty_home.root) == 0o700
    assert sorted(path.name for path in agent.folder.iterdir()) == [
        "SOUL.md",
        "config.yaml",
        "cron-results",
        "crons",
    ]
    assert agent.agent_config_file.read_text() == "model: fast\ndescription: 'Writes: code'\n"
    assert empty_home.agent("coder-2") == agent


@pytest.mark.parametrize(
    "name", ["../x", "a b", "Main", "", "none", "-x", "é", "x\n", "a" * 65, "a_b", "TAKEN"]
)
def test_a_bad_name_is_refused_and_nothing_is_written(empty_home, name):
    empty_home.create_agent("taken", "soul")
    before = set(empty_home.root.parent.rglob("*"))
    with pytest.raises(UserError):
        empty_home.create_agent(name, "soul")
    assert set(empty_home.root.parent.rglob("*")) == before


def test_an_agent_whose_soul_cannot_be_written_is_not_half_made(empty_home):
    with pytest.raises(FileError, match="1 MiB"):
        empty_home.create_agent("big", "x" * 2**21)
    assert not list((empty_home.root / "agents").iterdir())


def test_looking_an_agent_up_suggests_the_nearest_and_creates_nothing(go_home):
    with pytest.raises(UserError, match="Did you mean 'researcher'"):
        go_home.agent("reseacher")
    assert [agent.name for agent in go_home.agents()] == ["main", "researcher"]


def test_a_write_keeps_the_mode_and_the_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o664)
    link.symlink_to(real)
    write_text(link, "new")
    assert (link.is_symlink(), real.read_text(), mode(real)) == (True, "new", 0o664)


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "MEMORY.md"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FileError, match="No space left"):
        write_text(path, "new")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("MEMORY.md", "old")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [("é".encode("utf-16"), "UTF-8"), (b"x" * (2**20 + 1), "1 MiB")],
    ids=["utf-16", "huge"],
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, data, cause):
    (tmp_path / "SOUL.md").write_bytes(data)
    with pytest.raises(FileError, match=cause):
        read_text(tmp_path / "SOUL.md")


def test_named_agents_see_the_skills_of_main_and_their_own_win(go_home):
    researcher = go_home.agent("researcher")
    assert [(skill.name, skill.agent) for skill in load_skills(researcher)] == [("release-notes", "main")]
    with pytest.raises(UserError, match="skill of main"):
        remove_skill(researcher, "release-notes")
    add_skill(researcher, "release-notes", "Mine: shorter", "Be brief.")
    assert [(skill.description, skill.body) for skill in load_skills(researcher)] == [
        ("Mine: shorter", "Be brief.")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff\r\n---\r\nname: pdf\r\ndescription: 'Use when: reading PDFs'\r\n---\r\nBody\r\n",
        "---\nname: pdf\ndescription: Use when: reading PDFs\n---\nBody",
        "---\nName:\u00a0pdf\nDescription:\u00a0\x1b[1mUse when: reading PDFs\0\n---\nBody",
        "---\ndescription: >\n  Use when:\n  reading PDFs\nmetadata: {v: 1}\n---\n\nBody\n",
    ],
)
def test_skills_written_for_other_agents_load_unchanged(empty_home, text):
    write_text(empty_home.skills / "pdf" / "SKILL.md", text)
    (skill,) = load_skills(empty_home)
    assert (skill.name, skill.description, skill.body) == ("pdf", "Use when: reading PDFs", "Body")


def test_a_broken_skill_is_reported_and_hides_no_other(go_home):
    write_text(go_home.skills / "broken" / "SKILL.md", "no front matter")
    warnings = []
    assert [skill.name for skill in load_skills(go_home, warnings.append)] == ["release-notes"]
    assert "broken/SKILL.md, line 1" in warnings[0]
