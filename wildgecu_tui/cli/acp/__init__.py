"""`wildgecu acp`: our agents in editors that speak the Agent Client Protocol."""
