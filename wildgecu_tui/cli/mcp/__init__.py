"""`wildgecu mcp`: the servers that the agents use, and the agents as a server."""
