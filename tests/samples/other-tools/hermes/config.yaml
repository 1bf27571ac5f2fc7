model: anthropic/claude-sonnet-4.5
timezone: Europe/Rome
_config_version: 33
mcp_servers:
  notes:
    command: python3
    args:
      - notes.py
    env:
      NOTES_TOKEN: tok-sample
    enabled: false
