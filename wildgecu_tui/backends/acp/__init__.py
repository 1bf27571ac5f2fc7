"""Any program that speaks the Agent Client Protocol, as a backend."""
