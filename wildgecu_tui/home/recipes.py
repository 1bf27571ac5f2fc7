"""Ready-made jobs to start from. Each is a job file in `templates/recipes/`."""

from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from wildgecu_tui.home.job_file import JobSettings, split
from wildgecu_tui.home.yaml_read import decode


class Recipe(NamedTuple):
    name: str
    title: str
    about: str
    to_fill_in: tuple[str, ...] = ()  # the keys whose values are only examples

    @property
    def file(self) -> Path:
        return Path(__file__).with_name("templates") / "recipes" / f"{self.name}.md"

    def read(self) -> tuple[JobSettings, str]:
        """The settings and the prompt, which is unwrapped so that it fits any screen."""
        document = split(self.file.read_text(encoding="utf-8"), self.file)
        settings = decode(document.header, JobSettings, self.file)
        return structs.replace(settings, name=self.name), " ".join(document.body.split())


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("briefing", "A morning briefing", "the news that you follow, on weekdays"),
        Recipe("pdf-summaries", "Sum up PDFs", "as they arrive in a folder"),
        Recipe("page-watch", "Watch a page", "hear only when it changes", ("if_changed",)),
        Recipe(
            "fix-tests", "Fix the tests", "every night, with a check and escalation", ("workdir", "check")
        ),
        Recipe("github", "A GitHub webhook", "sum up each new issue and pull request"),
    )
}
