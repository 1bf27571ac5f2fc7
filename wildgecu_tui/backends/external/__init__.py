"""What all external agents share. Each is a program with its own loop, tools and sessions."""
