from pathlib import Path

import pytest

from wildgecu_tui.agent.prompt import agent_prompt
from wildgecu_tui.home.skills import find_skill
from wildgecu_tui.tools.skills import save_skill

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def save(turn):
    turn.tools = [*turn.tools, save_skill]
    return lambda name, content: turn.call(
        "save_skill", name=name, description="When: always", content=content
    )


async def test_a_skill_is_saved_only_as_the_user_saw_it(turn, save, put):
    turn.permissions.mode = lambda: "auto"
    assert "nobody to ask" in (await save("deploy", "Push.")).text and not turn.home.skills.exists()
    turn.answer("always")
    for content in ("Push.", "---\nname: other\ndescription: d\n---\nTest, then push."):
        assert not (await save("deploy", content)).failed
    assert "+Push." in turn.asked[0].diff and "-Push.\n+Test, then push." in turn.asked[1].diff
    skill = find_skill(turn.home, "deploy")
    assert (skill.description, skill.body) == ("When: always", "Test, then push.")

    path = put(turn.home.skills / "ops/old/SKILL.md", "---\nlicense: MIT\n---\nOld.")
    await save("old", "New.")
    assert path.read_text().startswith("---\nlicense: MIT\n") and path.read_text().endswith("New.\n")
    turn.answer("once", meanwhile=lambda: put(path, "---\n---\nThe user's edit."))
    assert "changed meanwhile" in (await save("old", "Newer.")).text and "user's edit" in path.read_text()


async def test_what_is_not_the_agents_own_is_never_written(turn, save, put, user):
    turn.permissions.yes = True
    theirs = put(user / "theirs/SKILL.md", "---\n---\nTheirs.")
    put(turn.home.skills / "release/SKILL.md", "---\ndisable-model-invocation: true\n---\nShip.")
    (turn.home.skills / "linked").symlink_to(theirs.parent)
    for name in ("linked", "release", "../SOUL"):
        assert (await save(name, "Mine.")).failed
    assert "Theirs." in theirs.read_text()
    assert "/release" in await turn.failure("read_skill", name="release")
    assert "release" not in agent_prompt(turn.home, turn.workdir, []).partition("# Skills")[2].split("\n#")[0]


async def test_hundreds_of_skills_keep_the_prompt_small_and_each_is_found(turn, put, user):
    without = len(agent_prompt(turn.home, turn.workdir, []))
    for number in range(300):
        put(
            user / f"lib/c{number % 9}/chore-{number}/SKILL.md",
            f"---\ndescription: {'Do a chore. ' * 30}\n---\n",
        )
    zebra = put(
        user / "lib/z/zebra/SKILL.md", "---\ndescription: Print shipping labels.\n---\n{baseDir}/run.sh"
    )
    put(turn.home.config_file, "skill_dirs: ~/lib")
    assert len(agent_prompt(turn.home, turn.workdir, [])) < without + 2200
    assert "- zebra: Print" in await turn.text("read_skill", name="how to print a label")
    assert (await turn.text("read_skill", name="Zebra")).endswith(f"{zebra.parent}/run.sh")
    assert await turn.text("read_file", path=put(zebra.with_name("run.sh"), "lp")) == "lp"
    turn.permissions.yes = True
    assert "Denied" in await turn.failure("write_file", path=zebra, content="x")
    put(turn.home.skills / "label/SKILL.md", "no front matter")
    assert "front matter is missing" in await turn.failure("read_skill", name="label")


async def test_the_manual_holds_every_page_of_the_docs(turn):
    assert "- wildgecu: " in agent_prompt(turn.home, turn.workdir, [])
    index = await turn.text("read_skill", name="wildgecu")
    assert all(f"- wildgecu/{page.stem}: " in index for page in DOCS.glob("*.md"))
    page = (DOCS / "keys.md").read_text()
    assert (await turn.text("read_skill", name="wildgecu/keys")).endswith(page)
    assert await turn.text("read_file", path=DOCS / "keys.md") == page
    assert await turn.text("read_skill", name="wildgecu/../README") == index
