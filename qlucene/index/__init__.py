"""The Index: building it, opening it, and its parts: analysis, stored text, snapshots and scorers."""
