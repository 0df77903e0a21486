"""Decisions as pure functions: a snapshot in, a value with its reason out."""
