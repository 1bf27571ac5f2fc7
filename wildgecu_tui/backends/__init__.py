"""What an agent runs on."""
