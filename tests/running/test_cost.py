import pytest

import qiskit_liegen as lg


@pytest.mark.parametrize(("wrt", "numbers"), [(None, 3), (1, 1)])
def test_a_gradient_costs_two_circuits_for_each_pauli_rotation(wrt, numbers):
    circuit, rows = lg.evolution_circuit(["X0", "Z0 Z1", "Y0"]), [[0.1, 0.2, 0.3]] * 5
    options = {"wrt": None if wrt is None else circuit.parameters[wrt], "shots": 100}
    price = lg.cost(circuit, "X0", rows, gradient=True, **options)
    spent = lg.gradient(circuit, "X0", rows, seed=0, **options)
    assert (price.circuits, price.shots) == (5 * 2 * numbers, 5 * 100 * numbers)
    assert (spent.circuits, spent.shots) == (price.circuits, price.shots)
