"""How hard a model thinks. Apart from the config, so that clients need not import YAML for it."""

from typing import Literal, get_args

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
