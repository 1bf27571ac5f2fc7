"""History, kept in state.db."""
