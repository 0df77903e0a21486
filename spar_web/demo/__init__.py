"""A sample repository, and the script that its two agents follow."""
