MIB = 1024 * 1024
WEIGHTS = b"GGUF" + bytes(4 * MIB)
SOUL = "# scout\n\nYou follow battery rules for a small importer.\n\n## Limits\n\n- Never guess at a date."
DRAFT = (
    f"<new_soul>\n{SOUL}\n</new_soul>\n<description>Follows battery rules</description>\n"
    "<first_job>Look for new battery rules.</first_job>"
)


def files_with(home, text):
    """The names of the home's files that hold the text."""
    return [
        path.name for path in home.root.rglob("*") if path.is_file() and text.encode() in path.read_bytes()
    ]
