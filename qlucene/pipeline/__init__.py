"""What a model string names: a tree of stages, its parser, and the running of it."""
