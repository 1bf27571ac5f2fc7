"""Looking at folders, and making archives that WildGecu would not."""

import io
import json
import tarfile
from pathlib import Path

from wildgecu_tui.home.archive import MANIFEST

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests/samples"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def member(name, content=b"x", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(content)
    for key, value in fields.items():
        setattr(info, key, value)
    return info, io.BytesIO(content)


def forged(file, *members, **manifest):
    with tarfile.open(file, "w:gz") as tar:
        text = json.dumps({"kind": "agent", "source": "scout"} | manifest).encode()
        for each in (*members, member(MANIFEST, text)):
            tar.addfile(*each)
    return file
