"""Giving an agent a model and a soul, for `init`, `agent add` and `agent interview`."""
