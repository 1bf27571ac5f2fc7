"""The Usage tab: what the agents have spent."""
