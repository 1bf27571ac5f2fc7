"""Reads calls out of a reply's text as it streams, and lets the rest through."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from wildgecu_tui.backends.text import forms
from wildgecu_tui.backends.text.forms import Written
from wildgecu_tui.backends.text.mend import offered_name

_TAG = "<tool_call>"
_TAG_OR_FENCE = re.compile(rf"```|^[ \t]*{_TAG}", re.MULTILINE)
_LONGEST_OPENING = 200


class CallReader:
    """A reply that consists of offered calls is those calls, and one that quotes a call is an answer.

    With `calls_expected`, the model was told to write its calls as text, and is read more leniently. It may
    say a few words first, or go on to invent the result. A malformed call still counts as a call, so that the
    model hears what to fix.
    """

    def __init__(self, names: Sequence[str], *, calls_expected: bool) -> None:
        self._names, self._calls_expected = names, calls_expected
        self._openings = forms.openings(tuple(names)) if names else ()
        self._held = ""
        self._holds_all = False  # whether all text is held back, for `end` to judge
        self._begun = False  # some of an answer has been let through
        self._in_fence = False
        self._before = "\n"  # the last character that was let through

    def add(self, text: str) -> str:
        """Take in more of the reply, and return the text that is now sure not to be a call."""
        self._held += text
        if self._holds_all:
            return ""
        if not self._begun:
            start = "".join(self._held.lstrip()[:_LONGEST_OPENING].split())
            self._holds_all = start.startswith(self._openings)
            at = bisect_left(self._openings, start)  # any opening that this may grow into sorts next
            if self._holds_all or any(opening.startswith(start) for opening in self._openings[at : at + 1]):
                return ""
            self._begun = True
        cut = self._before_call() if self._calls_expected else len(self._held)
        shown, self._held = self._held[:cut], self._held[cut:]
        self._before = shown[-1:] or self._before
        return shown

    def end(self) -> tuple[str, list[Written]]:
        """The text that was held back, or else the calls that it turned out to be."""
        text = self._held
        if not self._holds_all:
            return text, []
        meant = self._calls_expected and text.lstrip().startswith(forms.MARKS)
        if found := forms.read_calls(text):
            calls, rest = found
            if meant and (not rest or not self._begun):
                return "", calls
            if calls and not rest and all(offered_name(call.name, self._names) for call in calls):
                return "", calls
        elif meant and not text.partition("</tool_call>")[2].strip() and "{" in text:
            return "", [forms.broken_call(text)]
        return text, []

    def _before_call(self) -> int:
        """How much comes before a line that starts a call, or may yet, outside any code block."""
        text = self._before + self._held
        line = text.rfind("\n") + 1
        unsure = (
            line if line and _TAG.startswith(text[line:].lstrip(" \t")) else 1 + len(self._held.rstrip("`"))
        )
        for found in _TAG_OR_FENCE.finditer(text, 1):
            if found[0] != "```" and not self._in_fence:
                self._holds_all = True
                return found.start() - 1
            if found[0] == "```" and found.end() <= unsure:
                self._in_fence = not self._in_fence
        return unsure - 1
