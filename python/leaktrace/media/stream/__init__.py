"""Films as HLS with every segment in two variants. Playlists need no PyAV, so it comes late."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
