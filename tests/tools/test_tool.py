import re

from tests.support.files import ROOT


async def test_the_manual_s_example_is_a_tool_that_goes_through_the_doorway(turn, put, user):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    (example,) = re.findall("```python\n(.*?)```", page, re.DOTALL)
    exec(example, module := {})
    turn.tools = [module["count_lines"]]
    put(turn.workdir / "notes.txt", "one\ntwo\n")
    log = put(user / "logs/app.log", "one\n")

    assert await turn.text("count_lines", path="notes.txt") == "2"
    await turn.failure("count_lines", path=log)
    assert turn.permissions.denied == [f"count_lines({log})"]
    turn.permissions.allow.append(f"count_lines({log.parent}/*)")
    assert await turn.text("count_lines", path=log) == "1"
