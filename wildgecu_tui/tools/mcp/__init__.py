"""The client of MCP servers. `connection`, `content`, `transport` and `sign_in` load the slow SDK."""
