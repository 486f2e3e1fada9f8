"""Explanations and cross-checks of scores, by the reference scorer."""
