import pytest

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.skill_files import remove_skill
from wildgecu_tui.home.skills import load_skills

SKILL = "---\ndescription: d\n---\nBody"


def test_skills_load_from_categories_and_added_folders_and_each_other_one_is_named(empty_home, tmp_path):
    own, theirs = empty_home.skills, tmp_path / "theirs"
    for path in (
        *("ml/serving/vllm/SKILL.md", "ml/serving/vllm/references/a.md", "ml/DESCRIPTION.md", "low/skill.md"),
        *("a/twin/SKILL.md", "b/twin/SKILL.md", "loose.md", "bare/run.sh", ".archive/old/SKILL.md"),
    ):
        write_text(own / path, SKILL)
    for path in ("web/arxiv/SKILL.md", "low/SKILL.md"):
        write_text(theirs / path, SKILL)
    (own / "ml/loop").symlink_to(own)
    (own / "dangling").symlink_to(tmp_path / "gone")
    write_text(empty_home.config_file, f"skill_dirs: [{theirs}, /no/such, .]")

    warnings, replaced = [], []
    skills = load_skills(empty_home, warnings.append, replaced.append)
    assert [skill.name for skill in skills] == ["arxiv", "low", "twin", "vllm"]
    causes = ("/no/such, which is not", "own files", "bare: not", "leads nowhere", "loose.md", "b/twin")
    assert [cause in warning for cause, warning in zip(causes, warnings, strict=True)] == [True] * 6
    assert [line.partition(":")[0] for line in replaced] == [str(theirs / "low/SKILL.md")]

    for name, cause in (("ml", "no skill named"), ("arxiv", "outside the home")):
        with pytest.raises(UserError, match=cause):
            remove_skill(empty_home, name)
    remove_skill(empty_home, "vllm")
    assert not (own / "ml/serving/vllm").exists()
