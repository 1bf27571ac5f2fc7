"""What another tool's folder holds, in a shape that is the same for all tools. Nothing here writes."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from wildgecu_tui.errors import UserError, explain
from wildgecu_tui.home.env import parse_dotenv
from wildgecu_tui.home.files import read_text
from wildgecu_tui.text import encodable, one_line

T = TypeVar("T")

_MOST_SETTINGS_BYTES = 64 * 2**20


class _Jobs(msgspec.Struct):
    jobs: list[Any] = []


@dataclass
class ForeignJob:
    id: str
    name: str
    prompt: str
    cron: str
    zone: str = ""
    workdir: str = ""
    timeout_seconds: float = 0
    lost: list[str] = field(default_factory=list)  # what it had there and lacks here, such as "its script"


@dataclass
class ForeignAgent:
    name: str
    soul: str = ""
    description: str = ""
    memory: str = ""
    about_user: str = ""
    notes: list[Path] = field(default_factory=list)  # more of its memory, the most useful file first
    jobs: list[ForeignJob] = field(default_factory=list)
    skill_folders: list[Path] = field(default_factory=list)
    servers: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)


@dataclass
class ForeignHome:
    """What was found in the folder. A part that cannot be read is named in `left`, and the rest is kept."""

    folder: Path
    agents: list[ForeignAgent] = field(default_factory=list)  # the one that answers by default is first
    shared_skills: list[Path] = field(default_factory=list)
    left: list[str] = field(default_factory=list)

    @contextmanager
    def attempt(self, what: object) -> Iterator[None]:
        try:
            yield
        except (UserError, OSError) as error:
            cause = explain(error)
            self.left.append(cause if cause.startswith(str(what)) else f"{what}: {cause}")
        except (ValueError, OverflowError, RecursionError, yaml.YAMLError, msgspec.ValidationError) as error:
            self.left.append(f"{what}: it cannot be read ({_problem(error)}).")

    def text(self, path: Path) -> str:
        with self.attempt(path):
            return read_text(path).strip()
        return ""

    def data(self, path: Path, into: type[T], parse: Callable[[str], object] = json.loads) -> T:
        """Read a file of settings.

        A missing or broken file gives the defaults, and a key of the wrong type gives its own default.
        """
        sound: dict[str, object] = {}
        with self.attempt(path):
            if (text := read_text(path, limit=_MOST_SETTINGS_BYTES)).strip():
                for key, value in convert(parse(text) or {}, dict[str, object]).items():
                    with self.attempt(path):
                        convert({key: value}, into)
                        sound[key] = value
        return convert(sound, into)

    def variables(self, path: Path) -> dict[str, str]:
        return parse_dotenv(self.text(path))

    def listed_jobs(self, folder: Path) -> list[Any]:
        """The jobs in `cron/jobs.json`, which Hermes and older versions of OpenClaw both keep."""
        return self.data(folder / "cron/jobs.json", _Jobs, _job_list).jobs

    def leave_model(self, agent: str, model: object) -> None:
        if isinstance(model, dict):
            model = model.get("primary") or model.get("default")
        if model and model != "inherit":
            self.left.append(f"The model {model}: {agent} uses your default model until you choose another.")


def convert(data: object, into: type[T]) -> T:
    return msgspec.convert(_tidied(data), into, strict=False)


def _job_list(text: str) -> object:
    """A file that was edited by hand may be only the list, or have line ends inside its strings."""
    data = json.loads(text, strict=False)
    return {"jobs": data} if isinstance(data, list) else data


def job_name(given: object) -> str:
    """What to call a job that may not have been understood."""
    name = (given.get("name") or given.get("id")) if isinstance(given, dict) else ""
    return f"The job '{one_line(str(name))}'" if name else "A job"


def five_fields(expression: str, *, seconds_at: int) -> str:
    """Another tool's cron expression in our five fields. If it has six, the seconds are at `seconds_at`."""
    fields = expression.split()
    if len(fields) == 6 and not fields.pop(seconds_at).isdigit():
        raise UserError("it runs several times a minute, which only `@every` can do here.")
    if len(fields) == 5 and not {fields[2], fields[4]} & {"*", "?"}:
        # The other tools fire when either day field matches. Here both must match if one starts with *, so
        # such a field is rewritten as a range.
        fields[2], fields[4] = re.sub(r"^\*/", "1-31/", fields[2]), re.sub(r"^\*/", "0-6/", fields[4])
    return " ".join(fields)


def unknown_schedule(kind: str) -> UserError:
    return UserError(f"its kind of schedule, '{kind}', is not known here.")


def every(seconds: float) -> str:
    return f"@every {duration(seconds)}"


def duration(seconds: float) -> str:
    whole = round(seconds)
    unit, size = next(it for it in (("h", 3600), ("m", 60), ("s", 1)) if whole % it[1] == 0)
    return f"{whole // size}{unit}"


def _tidied(data: object) -> object:
    """The data without keys that have no value, and without lone surrogates, which cannot be saved."""
    if isinstance(data, dict):
        return {str(key): _tidied(value) for key, value in data.items() if value is not None}
    if isinstance(data, list):
        return [_tidied(item) for item in data]
    return encodable(data) if isinstance(data, str) else data


def _problem(error: Exception) -> str:
    # A YAML error's own text quotes the file, which may hold keys.
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"{error.problem}, on line {error.problem_mark.line + 1}"
    return one_line(str(error).replace("<string>:", "line "), 160)
