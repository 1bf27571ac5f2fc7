"""Records what agents change in a working folder, shows it, and takes it back."""
