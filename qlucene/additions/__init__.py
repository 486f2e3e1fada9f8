"""What may follow a model's name after a plus sign: a file for each `models.Addition`.

Parsing a model string imports them all, so they import the engine only where they make their `Counts`.
"""
