"""The service's own use of git."""
