"""The top of the editor: the choice of what sets the job off, and the form for that choice."""

from msgspec import structs
from textual.app import ComposeResult
from textual.containers import VerticalGroup

from wildgecu_tui.home.config import Config
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.job_file import Job, JobSettings
from wildgecu_tui.home.schedule import MANUAL
from wildgecu_tui.tui.drawing.lines import plain
from wildgecu_tui.tui.screens.jobs.event_forms import AfterForm, EventForm, FileForm, WebhookForm
from wildgecu_tui.tui.screens.jobs.fields import Field
from wildgecu_tui.tui.screens.jobs.schedule_form import ScheduleForm
from wildgecu_tui.tui.widgets.chips import Chips

_TRIGGERS = {"cron": "Schedule", "watch": "File", "webhook": "Webhook", "after": "After a job"}
_BY_HAND = "manual"
_USUAL_SCHEDULE = "0 9 * * *"


class WhenForm(VerticalGroup):
    """A form keeps what was typed in it while another is shown, but only the chosen ones are saved."""

    def __init__(
        self, home: Home, config: Config, settings: JobSettings, job: Job | None, run_usd: float | None
    ) -> None:
        super().__init__()
        timed = settings.cron.strip().lower() not in ("", MANUAL)
        self._untimed = "" if timed else settings.cron
        given = [key for key in _TRIGGERS if (timed if key == "cron" else getattr(settings, key))]
        first = given[0] if given else _BY_HAND if settings.cron else "cron"
        self._choice = Chips({**_TRIGGERS, _BY_HAND: "By hand"}, first)
        self._also = Chips(_TRIGGERS, *(given if len(given) > 1 else ()), several=True)
        self._field = Field("When", self._choice)
        self.also_field = Field("Also on", self._also, about="These set it off too. Set each up under When.")
        self._schedule = ScheduleForm(
            settings.cron if timed else _USUAL_SCHEDULE,
            settings.timezone,
            config,
            saved=settings.cron if job else "",
            run_usd=run_usd,
        )
        self._events = {
            "watch": FileForm(home, settings.watch),
            "webhook": WebhookForm(home, config, settings.webhook),
            "after": AfterForm(home, config, settings.after, job),
            _BY_HAND: EventForm(),
        }

    def compose(self) -> ComposeResult:
        yield from (self._field, self._schedule, *self._events.values())

    def read(self, settings: JobSettings, *, insisting: bool) -> JobSettings:
        """Return `settings` with the chosen triggers. What is wrong shows beside its field."""
        shown, active = self._choice.value, self._active()
        self._schedule.follow()
        self._schedule.display = shown == "cron"
        values = {}
        for key, form in self._events.items():
            form.display = key == shown
            values[key] = form.read(settings, insisting=insisting) if key in active else ""
        others = ", ".join(_TRIGGERS[key] for key in active if key != shown)
        self._field.say(about=plain(f"Also on: {others}. More changes that." if others else ""))
        untimed = self._untimed or (MANUAL if shown == _BY_HAND else "")
        return structs.replace(
            settings,
            cron=self._schedule.cron if "cron" in active else untimed,
            timezone=self._schedule.zone,
            **{key: values[key] for key in ("watch", "webhook", "after")},
        )

    def first_mistake(self) -> Field | None:
        """Return the first field that is wrong, and bring its form into view."""
        for key in self._active():
            if wrong := next((field for field in self._fields(key) if field.problem), None):
                if key != self._choice.value:
                    self._also.choose({*self._also.chosen, self._choice.value})
                    self._choice.action_press(list(_TRIGGERS).index(key))
                return wrong
        return None

    def focus_form(self) -> bool:
        """Go to the first control of the chosen form, if it has any."""
        fields = self._fields(self._choice.value)
        if fields:
            fields[0].focus_control()
        return bool(fields)

    @property
    def is_choosing(self) -> bool:
        return self._choice.has_focus

    def _fields(self, key: str) -> list[Field]:
        return list(self._schedule.fields.values() if key == "cron" else self._events[key].fields)

    def _active(self) -> list[str]:
        shown = self._choice.value
        return [
            shown,
            *(key for key in _TRIGGERS if key in self._also.chosen and shown not in (key, _BY_HAND)),
        ]
