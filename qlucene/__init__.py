"""Exact query likelihood, Lucene's approximations of it, and honest comparisons, on Pyserini indexes.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that reading or
evaluating a run loads neither Numba nor the JVM.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
