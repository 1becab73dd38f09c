"""Small states, whose layers are joined into one kernel, against each layer's own kernel."""

import numpy as np
import pytest
from qiskit.circuit.library import efficient_su2

import qiskit_liegen as lg
from qiskit_liegen.engines.statevector.small import joined
from tests.twins import random_circuit, random_sum


@pytest.mark.parametrize("seed", range(12))
def test_joined_layers_agree_with_single_ones(seed, monkeypatch):
    rng, width = np.random.default_rng(seed), 3 + seed % 6
    circuit, observables = random_circuit(rng, width, 20), [random_sum(rng, width) for _ in "ab"]
    rows = rng.normal(size=([1, 4, 7, 70][seed % 4], 4))
    rows[:, 1] = rows[0, 1]  # The rows of a fit share their weights.
    wrt, cotangent = circuit.parameters[seed % 3 :], rng.normal(size=(len(rows), 2))

    def results():
        one, both = (
            lg.prepare(circuit, own, wrt=wrt, backend="statevector")
            for own in (observables[0], observables)
        )
        found = [own.value for own in (one(rows), one.gradient(rows), both.gradient(rows))]
        found += [*one.value_and_gradient(rows[0]), both.vjp(rows, cotangent)]
        return [*found, lg.statevector(circuit, rows)]

    if seed % 2:  # A long circuit is joined in several pieces.
        monkeypatch.setattr(joined, "_MOST_JOINED", 7)
    together = results()
    monkeypatch.setattr(joined, "_MOST_QUBITS", 0)
    for found, expected in zip(together, results(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11)


def test_a_small_gradient_is_one_compiled_call(monkeypatch):
    calls, run_steps = [], joined.run_steps
    monkeypatch.setattr(joined, "run_steps", lambda *given: calls.append(run_steps(*given)))
    circuit, values = efficient_su2(4), np.linspace(0, 3, 32)
    found = lg.gradient(circuit, "Z0 Z1 + X3", values, wrt=circuit.parameters[12:]).value
    assert len(calls) == 1
    expected = lg.gradient(circuit, "Z0 Z1 + X3", values, backend="contraction").value
    np.testing.assert_allclose(found, expected[12:], rtol=0, atol=1e-13)
