"""`make bench`. The figures and their method are in docs/performance.md."""
