"""Every public function and the command, on a small input and on one ten times larger.

    python benchmarks/scaling.py                  # every row
    python benchmarks/scaling.py analyze fit      # the rows of these functions

The inputs are of families that no other benchmark uses, so nothing was tuned to them. Each row runs
in a process of its own, first untimed, so that imports and kernels are loaded. The memory is that
process's peak. A row is marked if it is refused, or if it is slow and its time grows faster than
the input. The script fails if a public function has no row.
"""

import inspect
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import scaling_inputs as inputs
from harness import clear_caches
from scaling_inputs import annni, classifier, controlled, kitaev, points, rydberg, schwinger, values

import qiskit_liegen as lg
from qiskit_liegen.support.style import png

GROWTH = 10
SLOW_SECONDS = 1
MOST_SECONDS = 120

ROWS = {}
"""For each row's name: the small size, what it counts, and a function from a size to the work."""


def row(name, size, unit, make=None):
    """Add a row, or decorate its `make`. The name starts with that of the public function."""
    if make is None:
        return partial(row, name, size, unit)
    ROWS[name] = (size, unit, make)
    return make


def call(name, size, unit, arguments, *, then=lambda result: result, **options):
    """Add a row that calls a function on `arguments(size)`, and `then` on its result."""

    def make(size):
        function, given = getattr(lg, name.partition(",")[0]), arguments(size)
        return lambda: then(function(*given, **options))

    row(name, size, unit, make)


def wide(qubits):
    return kitaev(qubits).problem(layers=2)


def deep(layers):
    return schwinger(10).problem(layers)


def kitaev_strings(qubits):
    return kitaev(qubits).strings, kitaev(qubits).hamiltonian


def with_values(circuit, *rest, rows=()):
    return circuit, *rest, values(circuit, rows)


# Operators and circuits.
call("eta", 30, "qubits", lambda n: [schwinger(n).hamiltonian])
call("eta_penalty", 100, "qubits", lambda n: [annni(n).generators])
call("spectrum", 10, "qubits", lambda n: annni(n).generators[:1], then=lambda s: s.gaps)
call("shift_rule", 20, "gaps", lambda n: [[k**1.5 for k in range(1, n + 1)]])
call("evolution_circuit", 100, "qubits", lambda n: [kitaev(n).generators * 10])
call("model_circuit", 100, "qubits", lambda n: [annni(n).generators * 10])
call("projector", 10, "layers", lambda n: [inputs.bound(controlled(10, n))])
call("compile, wide", 20, "qubits", lambda n: wide(n)[:1])
call("compile, deep", 3, "layers", lambda n: deep(n)[:1])
call("compile, for a device", 10, "qubits", lambda n: wide(n)[:1], backend="fake_fez")

# Files.
call("load_circuit, OpenQASM 3", 10, "layers", lambda n: [inputs.qasm3(controlled(10, n))])
call("load_circuit, OpenQASM 2", 10, "layers", lambda n: [inputs.qasm2(controlled(10, n))])
call("load_circuit, QPY", 10, "layers", lambda n: [inputs.qpy(controlled(10, n))])
call("load_observable", 2000, "terms", lambda n: [inputs.sums_file(lines=1, terms=n)])
call("load_generators", 200, "lines", lambda n: [inputs.sums_file(lines=n, terms=10)])
call("load_molecule", 400, "integrals", lambda n: [inputs.fcidump(n)])

# Algebras.
call("lie_algebra, strings", 20, "qubits", lambda n: [kitaev(n).strings], then=str)
call("lie_algebra, sums", 4, "qubits", lambda n: [inputs.cluster(n).generators], then=str)
call("lie_algebra, circuit", 50, "qubits", lambda n: [controlled(n, 3)], then=str)
call("deep_variance", 10, "qubits", kitaev_strings)
call("reachable, wide", 10, "qubits", kitaev_strings, then=str)
call("reachable, deep", 3, "layers", deep, then=str)
call("select_generators", 6, "generators", lambda n: [inputs.pool(n)])

# Frequencies.
call("frequencies", 10, "uploads", lambda n: [classifier(4, n)[0]], inputs="x", then=str)
call("attained_frequencies", 2, "uploads", lambda n: classifier(4, n), inputs="x", seed=0)
call("encoding_factors", 1000, "frequencies", lambda n: [n])


@row("fourier_series", 2, "uploads")
def fourier_series(uploads):
    circuit, observable = classifier(4, uploads)
    return partial(
        lg.fourier_series, circuit, observable, inputs="x", weights=inputs.weights(circuit)
    )


def frequencies_of(uploads):
    return lg.frequencies(classifier(4, uploads)[0], inputs="x")


call("approximation_bounds", 10, "uploads", lambda n: [frequencies_of(n), 2.0])
call("error_floor", 1000, "points", lambda n: [frequencies_of(4), *points(n)], observable="Z0")

# Running.
call("expectation, wide", 20, "qubits", lambda n: with_values(*wide(n)))
call("expectation, deep", 10, "layers", lambda n: with_values(*deep(n)))
call("expectation, shots", 2, "layers", lambda n: with_values(*deep(n)), shots=1000, seed=0)
call("gradient, wide", 20, "qubits", lambda n: with_values(*wide(n)))
call("gradient, deep", 10, "layers", lambda n: with_values(controlled(12, n), "Z0 Z5"))
call("prepare", 10, "layers", lambda n: rydberg(14).problem(n), then=lambda p: p.engine)
call("cost", 10, "qubits", lambda n: with_values(*wide(n)), gradient=True, backend="fake_fez")
call("statevector", 5, "layers", lambda n: with_values(annni(16).problem(n)[0]))
call("probabilities", 20, "qubits", lambda n: with_values(wide(n)[0]), qubits=[0, 1, 2])
call("fidelity", 100, "rows", lambda n: with_values(controlled(10, 3), rows=[n]))
call("fisher_information", 2, "layers", lambda n: with_values(controlled(10, n)))


@row("sample", 10**5, "shots")
def sample(shots):
    return partial(lg.sample, *with_values(deep(3)[0]), shots=shots, seed=0)


@row("LieEstimator", 6, "qubits")
def lie_estimator(qubits):
    circuit = lg.evolution_circuit(inputs.cluster(qubits).strings * 3)
    pub = with_values(circuit, inputs.cluster(qubits).hamiltonian)
    return lambda: lg.LieEstimator().run([pub]).result()


# Trainability and reports.
call("sampled_variance, wide", 10, "qubits", wide, seed=0)
call("sampled_variance, deep", 2, "layers", deep, seed=0)
call("capacity", 2, "layers", lambda n: [controlled(6, n)], seed=0)
call("analyze, wide", 10, "qubits", wide)
call("analyze, deep", 2, "layers", deep)
call("analyze, all pairs", 3, "qubits", lambda n: schwinger(n).problem(1))
call("analyze, parameters", 2, "layers", lambda n: [controlled(8, n), annni(8).hamiltonian])
call("compare", 1, "circuits", lambda n: [inputs.rivals(n), kitaev(6).hamiltonian])


@row("analyze, data", 100, "points")
def analyze_data(count):
    x, y = points(count)
    return partial(lg.analyze, *classifier(4, 2), inputs="x", data=x, targets=y)


@row("variance_scan", 8, "qubits")
def variance_scan(most):
    circuit, sizes = partial(controlled, layers=2), [most // 2, 3 * most // 4, most]
    return partial(lg.variance_scan, circuit, lambda _: "Z0", sizes=sizes, seed=0)


@row("plots", 10, "qubits")
def plots(qubits):
    found = lg.sampled_variance(controlled(qubits, 1), "Z0", seed=0)
    return lambda: png(lg.plots.gradient_variances(found))


# Training and designing.
QUIET = {"seed": 0, "progress": False}
call("minimize, wide", 6, "qubits", lambda n: kitaev(n).problem(1), **QUIET)
call("minimize, deep", 2, "layers", lambda n: annni(8).problem(n), **QUIET)
call("fit", 100, "points", lambda n: [*classifier(4, 2), *points(n)], inputs="x", **QUIET)
call("design", 500, "points", points, seed=0)


@row("grow", 6, "gates")
def grow(gates):
    return partial(lg.grow, schwinger(8).hamiltonian, max_gates=gates, **QUIET)


@row("QuantumRegressor", 100, "points")
def regressor(count):
    x, y = points(count)
    model = lg.QuantumRegressor(*classifier(4, 2), inputs="x", random_state=0)
    return lambda: model.fit(x, y).predict(x)


@row("QuantumClassifier", 100, "points")
def quantum_classifier(count):
    x, y = points(count)
    model = lg.QuantumClassifier(*classifier(4, 2), inputs="x", random_state=0)
    return lambda: model.fit(x, y > 0).predict(x)


@row("TorchLayer", 1000, "points")
def torch_layer(count):
    import torch

    x = torch.tensor(points(count)[0])
    return lambda: lg.TorchLayer(*classifier(4, 2), inputs="x")(x).sum().backward()


@row("EstimatorGradient", 10, "rows")
def estimator_gradient(count):
    circuit, observable, rows = with_values(*deep(3), rows=[count])
    return lambda: (
        lg.EstimatorGradient().run([circuit] * count, [observable] * count, rows).result()
    )


# The command, with the start of its process.
def command(*arguments):
    line = [
        sys.executable,
        "-c",
        "from qiskit_liegen.cli import main; main()",
        *map(str, arguments),
    ]
    return partial(subprocess.run, line, check=True, capture_output=True)


@row("liegen, analyze", 2, "layers")
def analyze_command(layers):
    return command("analyze", inputs.qasm3(controlled(6, layers)), "--observable", "Z0 Z3")


@row("liegen, grow", 4, "gates")
def grow_command(gates):
    return command("grow", inputs.operator_file([annni(6).hamiltonian]), "--max-gates", gates)


def public_functions():
    """Return the public names but errors and results, which a caller does not construct.

    `dir` lists all of __init__.pyi. `__all__` lacks the adapters, which are not imported here.
    """
    loaded = {name: getattr(lg, name) for name in lg.__all__}
    functions = filter(inspect.isfunction, loaded.values())
    returned = str([inspect.signature(function).return_annotation for function in functions])
    results_and_errors = {
        name
        for name, value in loaded.items()
        if inspect.isclass(value) and (issubclass(value, Exception) or f".{name}" in returned)
    }
    return set(dir(lg)) - results_and_errors


def peak_gigabytes():
    own = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return max(resource.getrusage(who).ru_maxrss for who in own) / 1e6


def measure(name, connection):
    """Send the seconds and the peak memory for each size, or else the refusal."""
    small, _, make = ROWS[name]
    del os.environ["QISKIT_IN_PARALLEL"]  # The parent has not used Qiskit's threads, so this may.
    with tempfile.TemporaryDirectory() as folder:
        inputs.FOLDER = Path(folder)
        try:
            make(small)()
            for size in (small, GROWTH * small):
                work = make(size)
                clear_caches()
                start = time.perf_counter()
                work()
                connection.send((time.perf_counter() - start, peak_gigabytes()))
        except lg.LimitError as error:
            connection.send(f"refused: {error}")


def in_own_process(name):
    """Return what `measure` sends, ending with a text if it does not finish."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=measure, args=(name, theirs))
    process.start()
    theirs.close()
    process.join(MOST_SECONDS)
    is_late = process.is_alive()
    process.kill()
    found = []
    try:
        while ours.poll():
            found.append(ours.recv())
    except EOFError:
        pass
    if is_late or process.exitcode:
        found.append(f"not ended after {MOST_SECONDS} s" if is_late else "failed")
    return found


def describe(name, found):
    size, unit, _ = ROWS[name]
    cells = [f if isinstance(f, str) else f"{f[0]:7.3f} s {f[1]:5.2f} GB" for f in found]
    if isinstance(found[-1], str):
        cells.append("GAP")
    else:
        (small, _), (large, _) = found
        is_gap = large > SLOW_SECONDS and large > 2 * GROWTH * small
        cells.append(f"{large / small:5.1f}x{' GAP' if is_gap else ''}")
    return f"{name:26}{f'{size:,} {unit}':18}" + "   ".join(cells)


def main(wanted):
    if missing := public_functions() - {name.partition(",")[0] for name in ROWS}:
        sys.exit(f"These public functions have no row: {', '.join(sorted(missing))}.")
    names = [name for name in ROWS if not wanted or {name, name.partition(",")[0]} & set(wanted)]
    print(f"{'function':26}{'small input':18}{'small':21}{'ten times larger':21}growth", flush=True)
    failures = 0
    for name in names:
        found = in_own_process(name)
        failures += "failed" in found
        print(describe(name, found), flush=True)
    sys.exit(failures)


if __name__ == "__main__":
    main(sys.argv[1:])
