"""The files in `cron-results/`."""

import re
from datetime import UTC, datetime, timedelta

import durationpy

from wildgecu_tui.home.files import write_bytes
from wildgecu_tui.home.home import Home
from wildgecu_tui.store.runs import Run
from wildgecu_tui.text import printable


def write(home: Home, run: Run, keep: int | None) -> str:
    """Write the run's result, delete all but the job's newest `keep`, and give the new file's name."""
    started = stamp = datetime.fromtimestamp(run.started_at, UTC)
    while (path := home.cron_results / f"{run.job}-{stamp:%Y%m%d-%H%M%S}.md").exists():
        stamp += timedelta(seconds=1)
    header = {
        "source": run.source,
        "started_at": f"{started:%Y-%m-%dT%H:%M:%SZ}",
        "duration": durationpy.to_str(timedelta(seconds=max(round(run.seconds, 3), 0.001))),
        "status": run.status,
    }
    lines = "".join(f"{key}: {value}\n" for key, value in header.items())
    write_bytes(path, f"---\n{lines}---\n{printable(run.report)}\n".encode(errors="replace"))
    if keep:
        own = re.compile(rf"{re.escape(run.job)}-\d{{8}}-\d{{6}}\.md")
        others = [file for file in home.cron_results.iterdir() if own.fullmatch(file.name) and file != path]
        # By time of writing, since a name that was free again may be older than one that was moved on.
        others.sort(key=lambda file: (file.stat().st_mtime, file.name), reverse=True)
        for old in others[keep - 1 :]:
            old.unlink(missing_ok=True)
    return path.name
