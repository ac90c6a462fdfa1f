"""Check a derivation against a NumPyro program, compare methods, and evaluate models.

The stub beside this file lists the names. The checks load JAX, so each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
