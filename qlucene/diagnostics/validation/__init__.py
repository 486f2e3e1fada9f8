"""Validates another implementation of a model, from its run or from a Python callable."""
