"""Scratch homes, the scripted server and the peers, for one run of the benchmarks."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.waiting import wait_until
from wildgecu_tui.home.files import write_text
from wildgecu_tui.home.home import Home
from wildgecu_tui.store import messages, sessions
from wildgecu_tui.store.db import connect, transaction
from wildgecu_tui.store.messages import Message
from wildgecu_tui.store.sessions import Session

PEERS = {"nanobot": "nanobot-ai==0.3.5", "hermes": "hermes-agent==0.19.0"}
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wildgecu-benchmarks"
WILDGECU = str(Path(sys.executable).with_name("wildgecu"))
REFERENCES = Path(__file__).parent / "references"
# By wire format: a provider's settings, the path that its address ends in, and a model's name.
FORMATS = {
    "chat completions": ({"type": "openai"}, "/v1", "small"),
    "OpenAI's Responses": ({"type": "openai", "api": "responses"}, "", "gpt-5"),
    "Anthropic's messages": ({"type": "anthropic"}, "", "claude-sonnet-4-5"),
    "Gemini": ({"type": "gemini"}, "", "gemini-2.5-flash"),
    "Ollama's `/api/chat`": ({"type": "ollama"}, "/v1", "qwen3"),
}
LITELLM = ({"type": "hosted_vllm"}, "/v1", "small")


class Row(NamedTuple):
    work: str
    ours: str
    reference: str = ""
    ratio: str = ""
    goal: str = ""
    met: bool = True


def at_most(work, ours, name, reference, times, *, ratio=None):
    ratio = ratio or ours / reference
    return Row(
        work, f"{ours:.2f} s", f"{name}, {reference:.2f} s", f"{ratio:.2f}×", f"≤ {times}×", ratio <= times
    )


def faster(work, ours, name, reference, times):
    ratio = reference / ours
    said = (f"{ratio:.1f}× faster", f"≥ {times}× faster")
    return Row(work, f"{ours:.2f} s", f"{name}, {reference:.2f} s", *said, ratio >= times)


def install_peers():
    for requirement in PEERS.values():
        folder = _CACHE / requirement
        if not folder.exists():
            subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, folder], check=True)
        subprocess.run(
            ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, requirement],
            check=True,
        )


def run_isolated(module):
    """Run this command again with `--isolated`, in a network namespace where only loopback exists."""
    again = [sys.executable, "-m", module, "--isolated", *sys.argv[1:]]
    os.execvp(
        "unshare",
        [
            "unshare",
            "--map-root-user",
            "--mount",
            "--net",
            "sh",
            "-c",
            'ip link set lo up && exec "$@"',
            "sh",
            *again,
        ],
    )


def peer(name):
    return str(_CACHE / PEERS[name] / "bin" / name)


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Lab:
    def __init__(self, folder, server, rounds):
        self.folder, self.server, self.rounds = folder, server, rounds
        self.env = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.origin = server.url.removesuffix("/v1")
        self._homes = 0
        nanobot = {
            "providers": {"custom": {"apiBase": f"{self.origin}/v1", "apiKey": "key"}},
            "agents": {"defaults": {"provider": "custom", "model": "small"}},
        }
        write_text(folder / ".nanobot" / "config.json", json.dumps(nanobot))

    def home(self, *, route=FORMATS["chat completions"], agents=0, jobs_each=0, history=0, config=""):
        self._homes += 1
        home = Home(self.folder / f"home-{self._homes}")
        provider, path, model = route
        lab = json.dumps(provider | {"base_url": self.origin + path, "api_key": "key"})
        write_text(home.config_file, f"providers:\n  lab: {lab}\ndefault_model: lab/{model}\n{config}")
        write_text(home.soul_file, "I am main.")
        for number in range(agents):
            agent = home.create_agent(f"agent-{number}", "I am an agent.")
            for job in range(jobs_each):  # yearly, so that none fires while it is measured
                header = f"cron: '{number % 60} {job} 1 7 *'"
                (agent.crons / f"job-{job}.md").write_text(f"---\n{header}\n---\nReport.\n")
        db = connect(home)
        with transaction(db):
            session = sessions.create(db, Session("main"))
            for number in range(history):
                text = f"Message {number}, with **some** `Markdown`.\n\nA second paragraph: number{number}"
                messages.append(db, session.id, Message("assistant" if number % 2 else "user", text))
        db.close()
        return home

    def command(self, home, *arguments):
        return [WILDGECU, "--home", str(home.root), *arguments]

    def time(self, command):
        started = time.perf_counter()
        result = subprocess.run(
            command, env=self.env, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True
        )
        if result.returncode:
            raise RuntimeError(f"{command} failed: {result.stderr.decode()}")
        return time.perf_counter() - started

    def medians(self, *measures, steady=False):
        return [statistics.median(times) for times in self.series(*measures, steady=steady)]

    def series(self, *measures, steady=False):
        """Each measure's times. The measures take turns, so that a busy moment is shared.

        The first round only warms up. `steady` takes more rounds, for a ratio that lies near its goal.
        """
        rounds = max(self.rounds, 15) if steady else self.rounds
        taken = [[measure() for measure in measures] for _ in range(rounds + 1)]
        return list(zip(*taken[1:], strict=True))

    @contextmanager
    def daemon(self, home):
        self.time(self.command(home, "start"))
        try:
            yield int(home.pid_file.read_text())
        finally:
            self.time(self.command(home, "stop"))

    def settle(self, home):
        """Wait for a worker to leave, so that it takes no time from the next measure."""
        wait_until(lambda: not home.pid_file.exists())
        time.sleep(0.3)
