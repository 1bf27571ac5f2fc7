"""A bare Textual app. Given a Markdown file, Enter renders it once with Rich."""

import sys
from pathlib import Path

from textual.app import App
from textual.containers import VerticalScroll
from textual.widgets import Input, Static


class Bare(App):
    AUTO_FOCUS = "Input"

    def compose(self):
        yield VerticalScroll(Static())
        yield Input(placeholder="Message main")

    def on_input_submitted(self):
        from rich.markdown import Markdown

        self.query_one(Static).update(Markdown(Path(sys.argv[1]).read_text()))
        self.query_one(VerticalScroll).anchor()


Bare().run()
