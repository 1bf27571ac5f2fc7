"""What front ends and the engine say to each other."""
