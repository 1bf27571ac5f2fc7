"""The pictures in this folder, taken of the real app. `python -m screenshots` takes them again."""
