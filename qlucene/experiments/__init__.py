"""Evaluation, comparison, tuning and cross-checks."""
