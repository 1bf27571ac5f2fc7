"""`chat` and `code`, and the one turn that `-p` takes."""
