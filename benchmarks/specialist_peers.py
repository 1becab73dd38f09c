"""QOKit, TenCirChem and MindQuantum, each run by `specialists.py` in an environment of its own.

The argument names the peer. A problem comes as JSON on the standard input, and the answers and the
seconds leave as the last line of the standard output. Each peer first runs a small problem, so that
no time includes importing or compiling.
"""

import json
import sys
import time
from functools import partial

import numpy as np

SECONDS_FOR_REPEATS = 2.0


def once(work):
    start = time.perf_counter()
    answer = work()
    return time.perf_counter() - start, answer


def best(work):
    times = [once(work)[0]]
    while sum(times) < SECONDS_FOR_REPEATS:
        times.append(once(work)[0])
    return min(times)


def qokit(terms, width, values):
    from qokit.fur import choose_simulator, get_available_simulator_names

    mixers, costs = np.reshape(values, (2, -1))
    simulator_of = choose_simulator()
    simulator_of(2, terms=[(1.0, (0, 1))]).simulate_qaoa([0.1], [0.1])
    preparing, simulator = once(lambda: simulator_of(width, terms=terms))

    def value():
        return simulator.get_expectation(simulator.simulate_qaoa(2 * costs, mixers))

    first, answer = once(value)
    later = first if first > SECONDS_FOR_REPEATS else best(value)
    mode = get_available_simulator_names()[0]
    return {"mode": mode, "preparing": preparing, "later": later, "answer": answer}


def tencirchem(one_body, two_body, core_energy, excitations, values):
    from tencirchem import UCC
    from tencirchem.molecule import h4

    def ansatz(make, chosen, *arguments, **options):
        ucc = make(*arguments, init_method="zeros", run_mp2=False, run_fci=False, **options)
        ucc.ex_ops, ucc.param_ids = list(map(tuple, chosen)), list(range(len(chosen)))
        return ucc

    ansatz(UCC, [(2, 0)], h4, run_ccsd=False).energy_and_grad([0.1])
    size = len(one_body)
    integrals = np.array(one_body), np.array(two_body), size, core_energy
    firsts, laters = [], []
    for engine in "civector", "civector-large":  # The first caches more, and so repeats sooner.
        options = {"mo_coeff": np.eye(size), "run_ccsd": False, "engine": engine}
        ucc = ansatz(UCC.from_integral, excitations, *integrals, **options)
        first, (_, gradient) = once(partial(ucc.energy_and_grad, values))
        firsts.append(first)
        laters.append(best(partial(ucc.energy_and_grad, values)))
    times = {"first": min(firsts), "later": min(laters)}
    return {"mode": "its quicker engine", **times, "answer": gradient.tolist()}


def mindquantum(gates, terms, width, values):
    from mindquantum import RY, RZ, Circuit, Hamiltonian, QubitOperator, Simulator, X

    circuit = Circuit()
    for name, qubits, parameter in gates:
        if name == "cx":
            circuit += X.on(qubits[1], qubits[0])
        else:
            circuit += {"ry": RY, "rz": RZ}[name](f"p{parameter}").on(qubits[0])
    observable = sum((QubitOperator(text, c) for text, c in terms), QubitOperator())
    both = Simulator("mqvector", width).get_expectation_with_grad(Hamiltonian(observable), circuit)
    order = [int(name[1:]) for name in circuit.params_name]
    ordered = np.array(values)[order]
    gradient = both(ordered)[1].real.ravel()[np.argsort(order)]
    return {"mode": "mqvector", "later": best(lambda: both(ordered)), "answer": gradient.tolist()}


PEERS = {"qokit": qokit, "tencirchem": tencirchem, "mindquantum": mindquantum}
print(json.dumps(PEERS[sys.argv[1]](**json.load(sys.stdin))))
