"""Results of a fit as labelled tables and graphs. Each takes an AnnData or a saved model."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
