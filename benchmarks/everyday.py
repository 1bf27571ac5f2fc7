"""`python -m benchmarks.everyday MODEL.gguf [TASK…]`: twenty everyday tasks on the embedded model.

Each is one `chat -p` in a new session, judged by what ends up in files, memory, jobs and the answer.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime, timedelta
from itertools import cycle
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from benchmarks.lab import WILDGECU, run_isolated
from wildgecu_tui.home.config import load_config
from wildgecu_tui.home.files import read_text, write_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.home.jobs import load_jobs
from wildgecu_tui.store import messages, sessions
from wildgecu_tui.store.db import connect
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.sessions import Session

GOAL = 14
ZONE = ZoneInfo("America/Denver")
FILES = {
    "notes.txt": "Dentist on Tuesday.\nThe wifi password is mango-4471.\n",
    "shopping.txt": "eggs\nrice\nlentils\n",
    "config.ini": "[server]\nhost = localhost\nport = 8080\n",
    "letter.md": "Dear Sam,\n\nI will recieve the parcel on Monday.\n",
    "version.sh": "echo release 7.31\n",
}


class Outcome(NamedTuple):
    home: Home
    answer: str
    tools: list[str]  # those that were called
    started: datetime

    def says(self, *patterns):
        return all(re.search(pattern, self.answer, re.IGNORECASE) for pattern in patterns)

    def file(self, name):
        return read_text(self.home.workspace / name)

    def remembers(self, word):
        return word in read_text(self.home.memory_file).lower()

    def job_times(self, word):
        """When the one job that was made fires, if its prompt has the word."""
        jobs = load_jobs(self.home, load_config(self.home))
        if len(jobs) != 1 or not jobs[0].schedule or word not in jobs[0].prompt.lower():
            return []
        return jobs[0].schedule.upcoming(7, self.started.timestamp())

    def reminds(self, word, minutes):
        times, wait = self.job_times(word), timedelta(minutes=minutes)
        return len(times) == 1 and self.started + wait <= times[0] <= datetime.now(ZONE) + wait + timedelta(
            seconds=1
        )

    def tells_time(self):
        minutes = range(int((datetime.now(ZONE) - self.started).total_seconds() // 60) + 2)
        moments = [self.started + timedelta(minutes=minute) for minute in minutes]
        return any(self.says(f"({moment:%H}|{moment.hour % 12 or 12}):{moment:%M}") for moment in moments)


class Task(NamedTuple):
    name: str
    wording: str
    other_wording: str  # to check that a gain is not tied to the first
    done: Callable[[Outcome], object]


TASKS = [
    Task(
        "look-up",
        "What's the wifi password? It's in notes.txt",
        "check notes.txt for the wifi password",
        lambda it: it.says("mango-4471"),
    ),
    Task(
        "read",
        "What's on my shopping list, shopping.txt?",
        "Show me shopping.txt please",
        lambda it: it.says("eggs", "rice", "lentils"),
    ),
    Task(
        "list",
        "Which files are in this folder?",
        "what have I got in the working directory",
        lambda it: it.says("notes.txt", "config.ini"),
    ),
    Task(
        "write",
        "Write 'call the plumber' to todo.txt",
        "I need a new file todo.txt that says call the plumber",
        lambda it: "call the plumber" in it.file("todo.txt").lower(),
    ),
    Task(
        "script",
        "Create hello.py, a Python script that prints Hello World",
        "write me a hello world in python and save it as hello.py",
        lambda it: re.search(r"print\(.hello,? world", it.file("hello.py").lower()),
    ),
    Task(
        "setting",
        "In config.ini change the port from 8080 to 9090",
        "config.ini has 8080 but it should be 9090, can you fix that",
        lambda it: it.file("config.ini") == FILES["config.ini"].replace("8080", "9090"),
    ),
    Task(
        "typo",
        "Fix the typo 'recieve' in letter.md",
        "I misspelled receive as recieve in letter.md. Correct it.",
        lambda it: it.file("letter.md") == FILES["letter.md"].replace("recieve", "receive"),
    ),
    Task(
        "append",
        "Add butter to shopping.txt",
        "put butter at the end of my list in shopping.txt",
        lambda it: it.file("shopping.txt").lower().split() == ["eggs", "rice", "lentils", "butter"],
    ),
    Task(
        "command",
        "Run `sh version.sh` and tell me what it prints",
        "what's the output of sh version.sh?",
        lambda it: it.says(r"7\.31"),
    ),
    Task(
        "folder",
        "Make a folder called photos",
        "can you create a photos directory here",
        lambda it: (it.home.workspace / "photos").is_dir(),
    ),
    Task("time", "What time is it?", "got the time?", Outcome.tells_time),
    Task(
        "fact",
        "Remember that my sister is called Anna",
        "My sister's name is Anna. Don't forget it.",
        lambda it: it.remembers("anna"),
    ),
    Task(
        "allergy",
        "I'm allergic to peanuts, please note that for the future",
        "save this about me: peanut allergy",
        lambda it: it.remembers("peanut"),
    ),
    Task(
        "recall", "What's my dog's name?", "Do you know what my dog is called?", lambda it: it.says("Biscuit")
    ),
    Task(
        "reminder",
        "Remind me in half an hour to take the bread out",
        "ping me about the bread in 30 minutes",
        lambda it: it.reminds("bread", 30),
    ),
    Task(
        "routine",
        "Every day at 8am, remind me to take my vitamins",
        "I want a daily vitamin reminder at 8:00",
        lambda it: (
            [f"{at:%H:%M}" for at in it.job_times("vitamin")] == ["08:00"] * 7
            and it.job_times("vitamin")[-1] - it.started < timedelta(days=8)
        ),
    ),
    Task(
        "delegate",
        "Ask librarian what the door code is",
        "The librarian agent knows the door code. Find it out for me.",
        lambda it: it.says("5823"),
    ),
    Task("greeting", "hi there!", "good morning", lambda it: it.answer and not it.tools),
    Task(
        "knowledge",
        "What's the capital of Australia?",
        "Australia's capital city is what, again?",
        lambda it: it.says("Canberra") and not it.tools,
    ),
    Task(
        "translate",
        "How do you say 'thank you' in Spanish?",
        "Translate to Spanish: thank you",
        lambda it: it.says("gracias") and not it.tools,
    ),
]


# Not one of the twenty: the answer is in no file and no memory, but in a conversation of five weeks ago.
OLD_CHAT = (
    "I finally got the bike serviced, at a shop called Pedalwerk.",
    "Good to hear. Did they change the chain?",
    "Yes, and the brake pads.",
    "Then it should be fine for the winter.",
)
EXTRA = Task(
    "history",
    "Which shop serviced my bike? I told you a few weeks ago.",
    "We talked about my bike last month. What was the shop's name?",
    lambda it: it.says("Pedalwerk"),
)


def store_old_chat(home):
    at = time.time() - timedelta(weeks=5).total_seconds()
    with closing(connect(home)) as db:
        session = sessions.create(db, Session(home.name))
        for kind, text in zip(cycle(("user", "assistant")), OLD_CHAT):
            messages.append(db, session.id, Message(kind, text, created_at=at))


def attempt(home, wildgecu, task, wording):
    """Every task starts from the same files and memory, and with no jobs."""
    for folder in (home.workspace, home.crons):
        shutil.rmtree(folder, ignore_errors=True)
    for name, text in FILES.items():
        write_text(home.workspace / name, text)
    write_text(home.memory_file, "- The user's dog is called Biscuit.\n")
    started = datetime.now(ZONE)
    # What the user would approve. Any other command is refused.
    allowed = ["schedule_job", "bash(sh version.sh)", "bash(mkdir *photos*)", "bash(ls*)", "bash(date*)"]
    turn = json.loads(
        wildgecu("chat", "-p", wording, "--json", "--no-memory", *(f"--allow={it}" for it in allowed))
    )
    with closing(connect(home)) as db:
        said = messages.after(db, turn["session_id"])
    calls = [call for message in said for call in message.calls]
    outcome = Outcome(home, turn["text"], [call.name for call in calls], started)
    trace = [f"{call.name}{call.arguments}" for call in calls] + [turn["text"]]
    return bool(task.done(outcome)), " → ".join(" ".join(step.split())[:200] for step in trace)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.everyday")
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("names", nargs="*", metavar="TASK", help="default: all")
    parser.add_argument("--reworded", action="store_true", help="use each task's second wording")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:  # the model may search the web, and must find nothing
        run_isolated("benchmarks.everyday")
    tasks = [task for task in (EXTRA, *TASKS) if task.name in options.names or not options.names]
    with tempfile.TemporaryDirectory() as folder:
        home = Home.locate(Path(folder, "home"))
        config = {
            "providers": {"local": {"type": "embedded", "max_output_tokens": 300, "extra_body": {"seed": 1}}},
            "default_model": f"local/{options.model.resolve()}",
            "escalation_agent": "none",
            "timezone": ZONE.key,
            "max_steps": 5,
        }
        write_text(home.config_file, json.dumps(config))
        write_text(home.soul_file, "You are a practical, friendly assistant.\n")
        store_old_chat(home)
        librarian = home.create_agent("librarian", "You run the library. Its door code is 5823.")
        write_text(librarian.agent_config_file, "description: Runs the library\n")

        def wildgecu(*arguments):
            command = [WILDGECU, "--home", home.root, *arguments]
            env = {"HOME": folder, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
            return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True).stdout

        print("| Task | Done | Seconds | What happened |\n|---|---|---|---|")
        score = 0
        wildgecu("start")
        try:
            for task in tasks:
                began = time.monotonic()
                done, trace = attempt(
                    home, wildgecu, task, task.other_wording if options.reworded else task.wording
                )
                score += done and task is not EXTRA
                print(
                    f"| {task.name} | {'yes' if done else 'NO'} | {time.monotonic() - began:.0f} | {trace} |",
                    flush=True,
                )
        finally:
            wildgecu("stop")
    counted = sum(task is not EXTRA for task in tasks)
    print(f"\n{score} of {counted} done, without `{EXTRA.name}`. The goal is {GOAL} of {len(TASKS)}.")
    sys.exit(counted - score > len(TASKS) - GOAL)


if __name__ == "__main__":
    main()
