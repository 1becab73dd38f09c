"""The sizes past which work is refused. docs/limits.md states them for users.

A threshold that only chooses between two methods stays beside the code that it steers.
"""

# Operators and circuits.

MAX_NUMBERS = 500_000_000
"""The entries of an array that is given or returned, which then takes 4 GB."""

MAX_WIDTH = 100_000
"""The qubits of a circuit, or `num_qubits`."""

MAX_QUBITS = 10_000
"""The width of a file, or of indexed text."""

MAX_ORBITALS = 32
"""A molecule's spatial orbitals. Its Hamiltonian then has up to 1.5 million terms on 64 qubits."""

MAX_TERMS = 200_000
"""The terms that text or projectors may expand to."""

MIN_COEFFICIENT = 1e-300
MAX_COEFFICIENT = 1e300
"""The range of an operator's largest coefficient, which leaves floats room for sums and gaps."""

MAX_MATRIX_QUBITS = 10
"""The width of an operator or gate that is held as a dense matrix."""

MAX_DIAGONALISED_QUBITS = 12
"""The connected qubits of non-commuting terms whose spectrum is found."""

MAX_LEVELS = 2_000_000
"""The distinct eigenvalues or frequencies that are listed."""

MAX_GATES = 2_000_000
"""The gates of a circuit, once its composite gates are opened."""

MAX_ENCODED_QUBITS = 10
MAX_SYNTHESISED_STATE_QUBITS = 16
"""The width of an amplitude encoding, and of a constant vector, that is turned into gates."""

MAX_CONTROLS = 12
"""The controls of a rotation. Each doubles the terms of its generator."""

MAX_PHASE = 1e8
"""The radians by which a rotation may turn, unless its whole turns can be taken off exactly.

Rounding so large a phase costs about 1e-8.
"""

# Files.

MAX_FILE_BYTES = 20_000_000
"""The size of a file that a user names."""

MAX_QASM3_CHARACTERS = 1_000_000
"""The length of an OpenQASM 3 file, whose reference parser is slow."""

MAX_QASM3_STEPS = 500_000
"""The statements, loop passes and broadcast gates that an OpenQASM 3 file unrolls into."""

MAX_GATE_NESTING = 100
"""The depth to which a file's gate definitions call each other."""

MAX_FORMULA_CHARACTERS = 5000
"""The length of one angle's formula in a file."""


MAX_GENERATORS = 20_000
"""The sums in a file of generators."""

# Algebras.

MAX_CLOSED_DIMENSION = 5000
"""The default for the largest algebra that is closed numerically."""

MAX_ALGEBRA_BYTES = 2e9
"""The default memory for one piece of work on an algebra."""

MAX_ALGEBRA_SECONDS = 30.0
"""The default time for one piece of work on an algebra."""

MAX_REPEATED_TERMS = 30_000
"""The terms of all the generators that repeating a layer gives."""

# Engines.

MAX_SIMULATED_QUBITS = 28
"""The width of a whole statevector, which then takes 4 GiB."""

MAX_STATE_BYTES = 16 * 2**30
"""The memory of the statevector engine, or three quarters of the machine's if that is less."""

MAX_SECTOR_STATES = 1 << 21
"""The reachable basis states that are listed, in the place of a whole statevector."""

MAX_WIDE_SECTOR_STATES = 1 << 18
"""The same on more than 63 qubits, where each is a Python integer."""

MAX_MARGINAL_QUBITS = 10
"""The qubits whose outcomes come from an engine with no state, at one Pauli string each."""

MAX_FITTED_OUTCOME_QUBITS = 10
"""The qubits whose probabilities are a fitted model's outputs."""

GROWTH_SECONDS = 300.0
"""The estimated time after which `grow` ends, unless its caller gives another."""

MAX_GROWN_QUBITS = 63
MAX_GROWN_STATES = 1 << 16
"""The width, and the basis states of the sector, for which an ansatz is grown."""

MAX_SECTOR_ENTRIES = 60_000_000
"""The matrix elements, of all gates and observables together, among those states. A pair that
a rotation turns counts as a third of one."""

MAX_CONTRACTION_BYTES = 2 * 2**30
"""The memory for the tensors of one light cone and one row."""

MAX_SUBSPACE_DIMENSION = 100_000
"""The default for the strings, or orbits of strings, among which an observable is evolved."""

MAX_ROW_SECONDS = 3600.0
"""The estimated cost of one row, in seconds on one core."""

MAX_SHOTS = 10**12
"""The shots for one number."""

# Devices.

MAX_RUN_SHOTS = 100_000_000
"""The shots of one circuit on a backend that returns counts, which holds each in memory."""

MAX_NOISY_QUBITS = 12
"""The qubits of a density matrix under a caller's noise model."""

MAX_DENSITY_MATRIX_QUBITS = 9
"""The qubits of a density matrix under a device's noise. Wider circuits need trajectories."""

MAX_DEVICE_MATRIX_QUBITS = 7
"""The width of a dense gate on a device, and of a compiled circuit that is always checked."""

MAX_CHECKED_AMPLITUDES = 10**8
"""A wider compiled circuit is checked if its gates times its amplitudes are at most this."""

MAX_JOB_SHOTS = 5_000_000
"""Half of IBM's limit on the executions of one job."""

MAX_JOB_SECONDS = 7200.0
"""With its margin, this stays under IBM's three hours a job."""

MAX_JOBS = 20_000
"""The jobs of one step that are planned and priced."""

MAX_JOB_BYTES = 30_000_000
"""The size of what one job sends."""

# Expressivity.

MAX_EVALUATIONS = 200_000
"""The nodes of a Fourier series."""

MAX_IRREGULAR_FREQUENCIES = 1500
"""The unevenly spaced frequencies of one input, which need a dense inverse."""

MAX_LISTED_NUMBERS = 10_000_000
"""The entries of `FrequencySet.vectors`."""

MAX_GRID_POINTS = 1 << 21
"""The points at which a target function is sampled."""

MAX_SMOOTHNESS = 500
"""The Sobolev exponent, beyond which the bounds underflow."""

MAX_UNKNOWNS = 5000
"""The points or the modes of `error_floor`, whichever are fewer."""

MAX_POOL = 5000
"""The generators to select from."""

# Trainability, training and plots.

MAX_DENSE_STATE_QUBITS = 14
"""The width of an initial state that is neither a product nor a stabiliser state."""

MAX_ORBIT_STRINGS = 300_000
"""The Pauli strings of an observable's orbit that are listed."""

MAX_PATHS = 100_000_000
"""The Pauli paths that are drawn for a variance."""

MAX_SAMPLED_NUMBERS = 50_000_000
"""The points that are drawn for a variance, times the parameters of each."""

MAX_BUDGET_SECONDS = 86_400.0
"""A larger `max_seconds` for variances, a capacity or a report counts as this, infinity too."""

MAX_REPEATS = 1000
"""The sizes of a scan, or the draws of `attained_frequencies`."""

MAX_STEPS = 10_000_000
"""The steps of a fit."""

MAX_NODES = 2000
"""The nodes from which `fit` interpolates. Beyond them it runs each point."""

MAX_MARKS = 20_000
"""The marks in one plot."""

MAX_SCALE = 1e36
"""The size of a generator or an observable, and its inverse, where variances are taken."""

MAX_REACHED_DIMENSION = 1024
"""The subspace that is found from sampled states. One that a named algebra gives has no limit."""

MAX_REACH_SECONDS = 60.0
"""The estimated cost of finding that subspace and its orbit, or one Fisher matrix."""

MAX_TANGENT_AMPLITUDES = 1 << 26
"""The amplitudes of all the states and their derivatives that are held at once, which is 1 GiB."""
