"""Moving in from another tool. One module reads each tool's folder, and `plan` brings what they found."""
