"""The table of rates: the seconds that one unit of each kind of work takes on one core.

Every estimated cost in the package is a count of these units. `benchmarks/rates.py` measures them.
They only choose among methods and sample sizes, so a factor of two does no harm. They are constants
so that the choice is the same on any machine.
"""

# Compiled loops.

AMPLITUDE = 2e-9
"""One simple update of one entry of a vector."""

MATRIX_PRODUCT = 3e-10
"""One multiplication in a product of dense matrices."""

TENSOR_PRODUCT = 1.5e-9
"""One complex multiplication in a contraction."""

PATH_MOVE = 2e-10
"""One gate on one of many Pauli paths, which go 64 to a word."""

ARRAY_ENTRY = 3e-8
"""One entry that is drawn, gathered or sorted, which takes NumPy a few passes."""

# Python's own time.

PYTHON_STEP = 1e-6
"""One look-up and product of Pauli strings."""

GATE = 1e-5
"""One gate in a pass over the circuit IR, such as finding a light cone."""

ARRAY_OPERATION = 3e-5
"""The few NumPy calls of one operation on an array, whatever its size."""

LISTED_STATE = 5e-5
"""One basis state of a sector, followed through a typical circuit."""

ELIMINATED_INDEX = 1.2e-4
"""One tensor's part in finding the order of a contraction."""

# Aer.

AER_RUN = 4e-5
"""One circuit of a batch."""

AER_GATE = 1e-6
"""One gate, whatever the size of the state."""

AER_AMPLITUDE = 1e-9
"""One gate on one amplitude."""

AER_SHOT = 1.5e-6
"""One shot from a finished state."""
