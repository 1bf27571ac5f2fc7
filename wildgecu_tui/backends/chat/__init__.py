"""Models behind an API: a module for each wire format over one transport, and litellm for the rest."""
