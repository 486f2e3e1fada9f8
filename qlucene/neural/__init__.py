"""The probability of one text given another, from a pretrained model. Only this package knows torch."""
