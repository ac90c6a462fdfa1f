"""LJST, Bi-LJST and TLCM: declared in NumPyro, fitted fast, and shown to agree.

The stub beside this file lists the names. Each is imported when it is first used.
"""

from importlib.metadata import version

import lazy_loader

__version__ = version(__name__)
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
