"""`python -m benchmarks [NAME…]` prints a Markdown table, and exits 1 if a goal is missed."""

import argparse
import compileall
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import wildgecu_tui
from benchmarks import app, commands, sandbox, work, years
from benchmarks.lab import Lab, install_peers, run_isolated
from tests.support.provider_server import ProviderServer

MEASURES = {
    measure.__name__: measure
    for measure in (
        app.launch,
        commands.one_turn,
        commands.through_litellm,
        commands.listings,
        app.long_reply,
        app.key_echo,
        commands.idle_formats,
        commands.idle_daemon,
        commands.first_request,
        commands.history_search,
        sandbox.confinement,
        years.years_of_use,
        work.many_tasks,
        work.waiting_tasks,
        work.long_turn,
        work.checkpoint,
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(MEASURES)}")
parser.add_argument("--rounds", type=int, default=7, help="each time is the median of this many")
parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
options = parser.parse_args()
if unknown := set(options.names) - set(MEASURES):
    parser.error(f"there is no measure named {unknown.pop()}")

if not options.isolated:
    install_peers()
    compileall.compile_dir(Path(wildgecu_tui.__file__).parent, quiet=1)
    run_isolated("benchmarks")  # the peers try to reach the internet

print("| Work | WildGecu | Reference | Ratio | Goal | Met |\n|---|---|---|---|---|---|")
missed = False
with tempfile.TemporaryDirectory() as folder, closing(ProviderServer()) as server:
    server.respond = lambda _: "Hello."
    lab = Lab(Path(folder), server, options.rounds)
    for name in options.names or MEASURES:
        for row in MEASURES[name](lab):
            missed |= not row.met
            print(
                "|",
                " | ".join(row[:5]),
                "|",
                ("yes" if row.met else "NO") if row.goal else "",
                "|",
                flush=True,
            )
sys.exit(missed)
