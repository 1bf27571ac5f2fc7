"""The engine's log: JSON lines, rotated."""

import json
import logging
from datetime import datetime
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from wildgecu_tui.home.home import Home

MAX_BYTES = 5 * 1024 * 1024
OLD_FILES = 3


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname, "msg": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class _PrivateFiles(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        Path(self.baseFilename).touch(mode=0o600)  # under --debug, it holds whole conversations
        return super()._open()


def start_logging(home: Home) -> None:
    handler = _PrivateFiles(home.log_file, maxBytes=MAX_BYTES, backupCount=OLD_FILES, encoding="utf-8")
    handler.setFormatter(_JsonLines())
    # Libraries log URLs and headers, which can hold keys, so only our own lines and asyncio's are kept.
    logging.getLogger().addHandler(logging.NullHandler())
    for name, level in (("wildgecu_tui", logging.INFO), ("asyncio", logging.ERROR)):
        logging.getLogger(name).addHandler(handler)
        logging.getLogger(name).setLevel(level)
