"""`python -m benchmarks.recall locomo10.json`: how much of LoCoMo's evidence `search_history` returns.

LoCoMo (Maharana et al., ACL 2024) has long conversations, with questions whose evidence its authors marked.
Its licence keeps it out of this project, so this takes the path of their file.
"""

import argparse
import json
import re
import sys
import tempfile
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

from wildgecu_tui.home.home import Home
from wildgecu_tui.store import messages, sessions
from wildgecu_tui.store.db import connect, transaction
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.recall import recall
from wildgecu_tui.store.sessions import Session

GOAL = 0.7
_READ_CHARS = 4_000
_EDGE_CHARS = 40
_UNANSWERABLE = 5


def store(db, agent, conversation):
    """One speaker is the user and the other the agent. Gives each turn's text by its label."""
    texts = {}
    for name in filter(re.compile(r"session_\d+").fullmatch, conversation):
        at = datetime.strptime(conversation[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").timestamp()
        session = sessions.create(db, Session(agent))
        for turn in conversation[name]:
            kind = "user" if turn["speaker"] == conversation["speaker_a"] else "assistant"
            messages.append(db, session.id, Message(kind, turn["text"], created_at=at))
            texts[turn["dia_id"]] = turn["text"]
    return texts


def evidence_found(db, sample):
    """For each evidence turn of each question, whether its first or last characters were returned."""
    with transaction(db):
        texts = store(db, sample["sample_id"], sample["conversation"])
    for item in sample["qa"]:
        if item["category"] != _UNANSWERABLE:
            result = recall(db, item["question"], sample["sample_id"], date.fromtimestamp)
            read = result[:_READ_CHARS]
            for text in filter(None, map(texts.get, re.findall(r"D\d+:\d+", " ".join(item["evidence"])))):
                yield text[:_EDGE_CHARS] in read or text[-_EDGE_CHARS:] in read


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recall")
    parser.add_argument("file", type=Path, help="the authors' locomo10.json")
    found = []
    with tempfile.TemporaryDirectory() as folder, closing(connect(Home(Path(folder)))) as db:
        for sample in json.loads(parser.parse_args().file.read_bytes()):
            own = list(evidence_found(db, sample))
            print(f"{sample['sample_id']}: {sum(own) / len(own):.1%} of {len(own)} evidence turns")
            found += own
    print(f"In all: {sum(found) / len(found):.1%} of {len(found)}. The goal is {GOAL:.0%}.")
    return sum(found) / len(found) < GOAL


if __name__ == "__main__":
    sys.exit(main())
