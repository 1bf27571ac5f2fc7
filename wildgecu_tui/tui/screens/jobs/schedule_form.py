"""The editor's form for a schedule: its controls, its cron expression, and a preview of the next runs."""

import time
from dataclasses import replace
from datetime import timedelta
from zoneinfo import available_timezones

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Label, Static

from wildgecu_tui.errors import UserError
from wildgecu_tui.home.config import Config
from wildgecu_tui.home.schedule import Schedule, find_zone, parse_schedule
from wildgecu_tui.home.schedule_words import day_and_time, in_words
from wildgecu_tui.text import dollars, plural, printable
from wildgecu_tui.tui.drawing.lines import plain
from wildgecu_tui.tui.screens.dialogs import Choice, Pick
from wildgecu_tui.tui.screens.jobs.controls import (
    LAST_DAY,
    REPEATS,
    UNITS,
    BadControl,
    ScheduleControls,
    to_controls,
    to_expression,
)
from wildgecu_tui.tui.screens.jobs.fields import Field, Picker, TextLine
from wildgecu_tui.tui.screens.jobs.forecast import runs_a_month
from wildgecu_tui.tui.screens.jobs.reading import wall_clock
from wildgecu_tui.tui.widgets.chips import Chips

_WEEKDAYS = {1: "Mo", 2: "Tu", 3: "We", 4: "Th", 5: "Fr", 6: "Sa", 0: "Su"}
_DATES = {day: f"{day:2}" for day in range(1, LAST_DAY)} | {LAST_DAY: "last"}
_FIELDS_OF = {
    "Interval": ("count",),
    "Daily": ("times",),
    "Weekly": ("weekdays", "times"),
    "Monthly": ("dates", "times"),
    "Once": ("day", "times"),
    "Cron": ("syntax",),
}
_SYNTAX = "minute  hour  day  month  weekday\nor @daily, @every 90m, @at 2027-01-05T09:00"
_NEXT_RUNS = 4


class ScheduleForm(HorizontalGroup):
    """Call `follow` after any change. `saved` is the expression in the job's file, if it has one."""

    def __init__(self, cron: str, zone: str, config: Config, *, saved: str, run_usd: float | None) -> None:
        super().__init__()
        self._explained: object = None
        self._default_zone, self._saved, self._run_usd = config.timezone, saved, run_usd
        self._today = wall_clock(config).date()
        self._controls = ScheduleControls("Cron", day=str(self._today + timedelta(days=1)), typed=cron)
        self._followed: str | None = None  # the expression that the controls last agreed with
        # The arrow keys reach Cron by way of Once, so Cron starts from the last expression that repeats.
        self._repeating = printable(cron)
        self._repeat = Chips({repeat: repeat for repeat in REPEATS})
        self._count, self._unit = TextLine(classes="number"), Chips({unit: unit for unit in UNITS})
        self._weekdays = Chips(_WEEKDAYS, several=True, gap=" ")
        self._dates = Chips(_DATES, several=True, per_row=11)
        self._day, self._times = TextLine(classes="short"), TextLine(classes="short")
        self._cron = TextLine(cron, "0 9 * * 1-5")
        self._zone = Picker(zone, config.timezone, _pick_zone)
        self._several = Label("or several: 9, 13, 17", classes="aside")
        self._preview = Static(id="preview")
        self.fields = {
            "repeat": Field("Repeat", self._repeat),
            "count": Field("Every", self._count, self._unit),
            "weekdays": Field("Days", self._weekdays),
            "dates": Field("Days", self._dates),
            "day": Field("On", self._day),
            "times": Field("At", self._times, self._several),
            "syntax": Field("", Static(_SYNTAX, markup=False, classes="muted")),
            "zone": Field("Zone", self._zone),
            "cron": Field("Cron", self._cron, id="cron"),
        }
        self._show(self._controls)

    @property
    def cron(self) -> str:
        return self._cron.answer

    @property
    def zone(self) -> str:
        return self._zone.value

    def compose(self) -> ComposeResult:
        yield VerticalGroup(*self.fields.values(), id="controls")
        yield self._preview

    def follow(self) -> None:
        """Update the expression if the user changed a control, or the controls if they typed in it."""
        if (controls := self._read()) != self._controls:
            self._follow_controls(controls)
        elif self._cron.value != self._followed:
            self._follow_expression()
        if (state := (self._controls, self._followed, self.zone)) == self._explained:
            return
        self._explained = state
        for name, field in self.fields.items():
            field.display = name in ("repeat", "zone", "cron", *_FIELDS_OF[self._controls.repeat])
        self._several.display = self._controls.repeat != "Once"
        self._explain()

    def _read(self) -> ScheduleControls:
        return replace(
            self._controls,
            repeat=self._repeat.value,
            count=self._count.value,
            unit=self._unit.value,
            weekdays=self._weekdays.chosen,
            dates=self._dates.chosen,
            day=self._day.value,
            times=self._times.value,
        )

    def _show(self, controls: ScheduleControls) -> None:
        self._controls = controls
        self._repeat.choose([controls.repeat])
        self._unit.choose([controls.unit])
        self._weekdays.choose(controls.weekdays)
        self._dates.choose(controls.dates)
        self._count.value, self._day.value, self._times.value = controls.count, controls.day, controls.times

    def _follow_controls(self, controls: ScheduleControls) -> None:
        if self._controls.repeat != "Once":
            self._repeating = self._cron.value
        self._controls = controls
        self._forget_problems()
        try:
            self._cron.value = self._followed = to_expression(controls) or self._repeating
        except BadControl as error:
            self.fields[error.control].say(str(error))

    def _follow_expression(self) -> None:
        self._followed = self._cron.value
        self._forget_problems()
        try:
            self._show(to_controls(self._followed, self._controls))
        except UserError:  # The expression is probably half typed, so the controls stay as they are.
            if self._controls.repeat == "Cron":
                self._controls = replace(self._controls, typed=self._followed)

    def _forget_problems(self) -> None:
        for field in self.fields.values():
            field.say()

    def _explain(self) -> None:
        schedule, zone, cron = None, self.zone or self._default_zone, self.fields["cron"]
        with self.fields["zone"].checking():
            find_zone(zone)
        if any(field.problem for field in self.fields.values() if field is not cron):
            cron.say()
        else:
            with cron.checking():
                schedule = self._parse(zone)
        if schedule:
            cron.say(about=plain(in_words(schedule), "bold $primary"))
        self._preview.update(self._forecast(schedule), layout=False)

    def _parse(self, zone: str) -> Schedule:
        schedule = parse_schedule(self.cron, zone)
        if self.cron != self._saved and schedule.after(time.time()) is None:
            raise UserError("That time is in the past. Choose a later one.")
        return schedule

    def _forecast(self, schedule: Schedule | None) -> Content:
        times = (
            [Content(day_and_time(moment)) for moment in schedule.upcoming(_NEXT_RUNS)] if schedule else []
        )
        lines = [
            Content.styled("Next runs", "$text-muted"),
            *(times or [Content.styled("–", "$text-disabled")]),
        ]
        if schedule and times:
            lines += [Content(), *(Content.styled(line, "$text-muted") for line in self._totals(schedule))]
        return Content("\n").join(lines)

    def _totals(self, schedule: Schedule) -> list[str]:
        count, period = 1.0, "in all"
        if schedule.at is None:
            count, period = runs_a_month(schedule, self._today), "a month"
        if count < 0.9:
            count, period = count * 12, "a year"
        if not count:
            return []
        cost = [] if self._run_usd is None else [f"~{dollars(self._run_usd * count)} {period}"]
        runs = plural(round(count), "run") if count < 100_000 else f"{count / 1000:,.0f}k runs"
        return [f"{runs} {period}", *cost]


def _pick_zone(current: str) -> Pick[str]:
    choices = [Choice(name, name.replace("_", " ")) for name in sorted(available_timezones())]
    return Pick("Time zone", choices, current=current, placeholder="Type a city, such as Rome")
