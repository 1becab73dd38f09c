"""Reports and plots."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, ["plots"])[0]
