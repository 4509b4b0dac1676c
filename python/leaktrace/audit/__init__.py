"""How soon marked items expose a reused secret carrier: in theory, and to real estimators."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
