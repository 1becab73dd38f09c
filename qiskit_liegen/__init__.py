"""What a parameterised Qiskit circuit can fit, whether it will train, and what it costs to run."""

import os

import lazy_loader

__version__ = "0.3.0"

# The public names are in __init__.pyi. Each loads on first use, since SciPy is slow to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# These need an extra, so `import *` must not load them.
_ADAPTERS = {"EstimatorGradient", "QuantumClassifier", "QuantumRegressor", "TorchLayer"}
__all__ = sorted(set(__all__) - _ADAPTERS)

# Once Qiskit has started its threads, as `transpile` does, a forked child would wait for them for
# ever. This is the switch by which Qiskit keeps its own worker processes to one thread.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: os.environ.update(QISKIT_IN_PARALLEL="TRUE"))
