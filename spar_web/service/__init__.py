"""The long-running parts, and what keeps them running."""
