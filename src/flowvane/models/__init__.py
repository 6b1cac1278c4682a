"""The papers' models as scikit-learn estimators: thin classes over `flowvane.algorithms`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
