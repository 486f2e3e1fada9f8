"""Measures of runs against judgments, and tests of their differences."""
