"""Comparison and tuning of systems on collections."""
