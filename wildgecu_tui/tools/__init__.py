"""What a model can call, and the permissions around it."""
