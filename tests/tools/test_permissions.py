import os

import pytest

from wildgecu_tui.home.config import load_agent_config
from wildgecu_tui.home.home import Home

GUARDED = "belongs to WildGecu's home folder"
SKILL = "---\ndescription: d\n---\n"


@pytest.fixture
def root(turn, put):
    """A home full of secrets, and a turn under --yes."""
    root = turn.home.root
    for name in (".env", "wildgecu.yaml", "agents/other/MEMORY.md", "agents/other/workspace/a"):
        put(root / name, "secret\n")
    turn.permissions.yes = True
    return root


async def assert_guarded(turn, path):
    for tool, arguments in {
        "read_file": {},
        "list_dir": {},
        "grep": {"pattern": "secret"},
        "find_files": {"pattern": "*"},
        "write_file": {"content": "x"},
        "edit_file": {"old_string": "secret", "new_string": "x"},
    }.items():
        assert GUARDED in await turn.failure(tool, path=path, **arguments), tool


async def test_the_workspace_is_free_and_all_else_needs_someone_to_ask(turn, user, put):
    await turn.text("write_file", path="a/b.txt", content="hi")
    assert await turn.text("read_file", path="a/b.txt") == "hi"
    put(user / "diary", "x")
    assert "nobody to ask" in await turn.failure("read_file", path="~/diary")
    assert turn.permissions.denied == [f"read_file({user}/diary)"]


async def test_in_another_working_folder_reading_is_free_and_writing_asks(turn, user, put):
    turn.permissions.workdir = put(user / "workspace/a", "old\n").parent
    turn.answer("no")
    assert await turn.text("read_file", path="a") == "old\n"
    assert "Denied by the user" in await turn.failure("write_file", path="a", content="new\n")
    (approval,) = turn.asked
    assert (approval.agent, approval.subject) == ("coder", str(user / "workspace/a"))
    assert "-old\n+new\n" in approval.diff
    assert (user / "workspace/a").read_text() == "old\n"


@pytest.mark.parametrize(("decision", "asks", "saved"), [("once", 3, 0), ("session", 2, 0), ("always", 2, 2)])
async def test_an_answer_lasts_as_long_as_it_says_and_covers_only_what_was_shown(turn, decision, asks, saved):
    turn.answer(decision)
    for command in ("echo a*", "echo a*", "echo ab"):
        await turn.text("bash", command=command)
    assert len(turn.asked) == asks
    assert len(load_agent_config(turn.home).permissions.allow) == saved


async def test_deny_beats_allow_and_yes(turn):
    turn.permissions.yes, turn.permissions.allow, turn.permissions.deny = True, ["bash"], ["bash(git push*)"]
    assert "bash(git push*)" in await turn.failure("bash", command="touch ran; cd repo && git push")
    assert not (turn.workdir / "ran").exists()


async def test_a_malformed_deny_rule_says_that_it_is_the_cause(turn):
    turn.permissions.yes, turn.permissions.deny = True, ["bash(git push*"]
    assert "'bash(git push*' is not a rule" in await turn.failure("bash", command="true")


async def test_a_path_denied_to_one_tool_is_denied_to_those_that_could_do_the_same(turn, put):
    turn.permissions.deny = ["read_file(*.pem)", "read_file(vault)", "write_file(*.lock)"]
    for name in ("key.pem", "vault/a", "uv.lock"):
        put(turn.workdir / name, "secret\n")
    (turn.workdir / "alias").symlink_to("key.pem")
    assert await turn.text("grep", pattern="secret") == "uv.lock:1:secret"
    assert "Denied" in await turn.failure("grep", pattern="secret", path="alias")
    for name in ("key.pem", "uv.lock"):
        assert "Denied" in await turn.failure("edit_file", path=name, old_string="secret", new_string="x")


async def test_a_failed_edit_tells_nothing_about_a_file_that_may_not_be_read(turn, user, put):
    put(user / "diary", "pin 1234")
    guesses = [await turn.failure("edit_file", path="~/diary", old_string=x, new_string="") for x in "19"]
    assert guesses[0] == guesses[1]


@pytest.mark.parametrize(
    "path",
    [
        "..",
        "../config.yaml",
        "../crons/new.md",
        "../../other/MEMORY.md",
        "~/.wildgecu/agents/other/workspace",
    ],
)
async def test_the_rest_of_the_home_is_refused_even_with_yes(turn, root, path):
    await assert_guarded(turn, path)


async def test_links_into_the_home_are_refused(turn, root):
    (turn.workdir / "soft").symlink_to(root / "agents/other")
    (turn.workdir / "dangling").symlink_to(root / "crons/new.md")
    (turn.workdir / "loop").symlink_to("loop")
    os.link(root / ".env", turn.workdir / "hard")
    for path in ("soft/MEMORY.md", "soft/../../.env", "dangling", "hard"):
        await assert_guarded(turn, path)
    assert "secret" not in await turn.failure("read_file", path="loop/../soft/MEMORY.md")
    assert await turn.text("grep", pattern="secret") == "[No matches.]"


async def test_a_working_folder_that_holds_the_home_does_not_open_it(turn, root, user, put):
    turn.permissions.workdir = user
    put(user / "mine", "secret\n")
    assert await turn.text("grep", pattern="secret") == "mine:1:secret"
    assert await turn.text("find_files", pattern="*") == "mine"
    await assert_guarded(turn, ".wildgecu/.env")


async def test_a_working_folder_inside_the_home_does_not_open_it(turn, root):
    turn.permissions.workdir = root
    await assert_guarded(turn, ".")
    await assert_guarded(turn, ".env")


async def test_parts_of_the_home_that_are_links_are_guarded_where_they_really_are(turn, root, user, put):
    kept = user / "dotfiles"
    put(root / "agents/other/skills/theirs/SKILL.md", "secret\n")
    kept.mkdir()
    for name in (
        ".env",
        "agents/other/skills/theirs",
        "agents/other/MEMORY.md",
        "agents/other",
        "agents/coder",
    ):
        (root / name).symlink_to((root / name).rename(kept / name.rpartition("/")[2]))
    (root / "USER.md").symlink_to(kept / "not-yet.md")
    for name in (".env", "theirs/SKILL.md", "MEMORY.md", "other/new", "coder/config.yaml", "not-yet.md"):
        await assert_guarded(turn, kept / name)
    assert await turn.text("grep", pattern="secret", path=kept) == "[No matches.]"
    turn.permissions.yes = False
    await turn.text("write_file", path="a", content="still free")


async def test_a_workspace_or_a_skill_that_links_back_into_the_home_opens_nothing(turn, root, put):
    turn.workdir.rmdir()
    turn.workdir.symlink_to(root / "agents/other/workspace")
    put(root / "skills/leak/notes").with_name("SKILL.md").symlink_to(put(root / ".env", f"{SKILL}secret"))
    (root / "skills/all").symlink_to(root / "agents")
    await assert_guarded(turn, "a")
    await assert_guarded(turn, root / "skills/all/other/MEMORY.md")
    assert GUARDED in await turn.failure("read_skill", name="leak")


async def test_skills_can_be_read_freely_and_never_written(turn, root, user, put):
    turn.permissions.yes = False
    put(root / "skills/shared/SKILL.md", f"{SKILL}Main's way.")
    put(user / "src/linked/SKILL.md", f"{SKILL}See run.sh.")
    turn.home.skills.mkdir()
    (turn.home.skills / "linked").symlink_to(put(user / "src/linked/run.sh", "echo").parent)
    assert (await turn.text("read_skill", name="shared")).endswith("Main's way.")
    assert str(turn.home.skills / "linked") in await turn.text("read_skill", name="linked")
    assert await turn.text("read_file", path=turn.home.skills / "linked/run.sh") == "echo"
    assert "Did you mean 'shared'" in await turn.failure("read_skill", name="shard")
    turn.permissions.yes = True
    assert GUARDED in await turn.failure("write_file", path="~/src/linked/run.sh", content="x")


async def test_a_delegate_works_in_the_callers_workspace_and_reads_its_own_skills(turn, root, put):
    other = Home(root, "other")
    own = put(other.skills / "own/SKILL.md", f"{SKILL}Mine.")
    callers = put(turn.home.skills / "callers/SKILL.md", SKILL)
    turn.permissions.yes = False
    turn.permissions = turn.permissions.for_delegate(other, ["bash"])
    await turn.text("write_file", path="made", content="x")
    assert (root / "agents/coder/workspace/made").exists()
    assert (await turn.text("read_file", path=own)).endswith("Mine.")
    for path in (callers, other.memory_file, other.workspace / "a"):
        await assert_guarded(turn, path)
    assert "Denied by the rule bash" in await turn.failure("bash", command="true")


async def test_a_link_put_in_the_way_while_the_approval_waits_is_noticed(turn, root, user):
    turn.permissions.yes = False
    turn.answer("once", lambda: (user / "notes").symlink_to(root))
    assert GUARDED in await turn.failure("read_file", path="~/notes/.env")
