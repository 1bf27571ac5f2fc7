"""The `wildgecu` command."""
