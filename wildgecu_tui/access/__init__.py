"""What agents may do: the one policy that judges it, and the means to hold a process to it."""
