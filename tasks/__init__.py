"""The Django app that does the work."""
