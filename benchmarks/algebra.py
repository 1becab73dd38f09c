"""Lie algebras, against PauLie (Python 3.12 or later), fastdla and PennyLane."""

import resource
from itertools import combinations

import closure_peers
from harness import alone, clear_caches, compare, timed
from paulie import get_pauli_string
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import SparsePauliOp, random_hermitian

import qiskit_liegen as lg
from tests import workloads


def total(letters, places, width):
    return SparsePauliOp.from_sparse_list(
        [(p, where, 1) for p in letters for where in places], width
    )


def labels(patterns, width):
    return [
        "I" * q + p + "I" * (width - q - len(p))
        for p in patterns
        for q in range(width - len(p) + 1)
    ]


def qaoa(edges, width):
    return [total(["ZZ"], edges, width), total("X", [[q] for q in range(width)], width)]


def race(work, ours, expected, peer_name, peer, peer_expected, goal):
    our_time, answer = timed(ours, 9, before=clear_caches)
    peer_time, peer_answer = timed(peer, 3)
    assert (answer, peer_answer) == (expected, peer_expected), (answer, peer_answer)
    compare(work, our_time, peer_name, peer_time, goal)


def no_peer(work, subject, expected):
    seconds, name = timed(lambda: lg.lie_algebra(subject).name, 2, before=clear_caches)
    assert name == expected, name
    alone(work, seconds, 10)


no_peer("efficient_su2(1000)", efficient_su2(1000), "su(2^1000)")
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
print(f"peak memory so far, peers' imports included: {peak:.2f} GB; goal 1")
no_peer(
    "QAOA ring of 100", qaoa([(q, (q + 1) % 100) for q in range(100)], 100), "2 u(1) ⊕ 99 su(2)"
)
pairs = " ⊕ ".join(f"2 su({size})" for size in range(10, 1, -1))
no_peer("QAOA on K20", qaoa(list(combinations(range(20), 2)), 20), f"u(1) ⊕ su(11) ⊕ {pairs}")
for work, graph in [
    ("QAOA on a random graph of 200 nodes", workloads.erdos_renyi(200, 0.5)),
    ("QAOA on a weighted 3-regular graph of 100", workloads.regular(100).weighted()),
]:
    name = f"2 su(2^{graph.size - 1})"
    no_peer(work, [graph.bonds("ZZ"), graph.sites("X")], name)
    no_peer(f"{work}, from the circuit", workloads.qaoa(graph, 1).circuit, name)

for work, strings, ours, theirs in [
    ("name {X, Y, ZZ} on 100 qubits", labels(["X", "Y", "ZZ"], 100), "su(2^100)", f"su({2**100})"),
    ("name {Z, XX} on 200 qubits", labels(["Z", "XX"], 200), "so(400)", "so(400)"),
]:
    race(
        work,
        lambda s=strings: lg.lie_algebra(s).name,
        ours,
        "PauLie",
        lambda s=strings: get_pauli_string(s).get_algebra(),
        theirs,
        2,
    )


def against_all(work, operators, expected, ours=lambda algebra: algebra.dimension):
    """The goal is to be no slower than the quickest mode of any peer."""
    seconds, answer = timed(lambda: ours(lg.lie_algebra(operators)), 9, before=clear_caches)
    assert answer == expected, (work, answer)
    name, theirs = closure_peers.quickest(operators, expected)
    compare(work, seconds, name or "every peer, at least", theirs, 1)


def xxz(width):
    bonds = [[(q, q + 1) for q in range(start, width - 1, 2)] for start in (0, 1)]
    return [total(letters, own, width) for own in bonds for letters in (["XX", "YY"], ["ZZ"])]


closure_peers.compile_fastdla()
strings = list(map(SparsePauliOp, labels(["X", "Y", "ZZ"], 6)))
against_all("list su(64)", strings, 4095, lambda algebra: len(algebra.basis()))
against_all("QAOA on K7", qaoa(list(combinations(range(7), 2)), 7), 54)
against_all("QAOA on K8", qaoa(list(combinations(range(8), 2)), 8), 77)
against_all("XXZ on 6 qubits", xxz(6), 246)
against_all("QAOA on a path of 4", qaoa([(0, 1), (1, 2), (2, 3)], 4), 16)
asymmetric = [(0, 1), (1, 2), (2, 3), (3, 4), (2, 5), (3, 5)]
against_all("QAOA on an asymmetric graph of 6", qaoa(asymmetric, 6), 1983)
dense = [random_hermitian(16, traceless=True, seed=seed) for seed in range(2)]
against_all("two dense generators on 4 qubits", list(map(SparsePauliOp.from_operator, dense)), 255)

against_all("XXZ on 8 qubits", xxz(8), 3291)
ideals = "2 su(28) ⊕ su(23) ⊕ su(20) ⊕ su(16) ⊕ su(15) ⊕ 2 su(12) ⊕ 2 su(4)"
no_peer("its ideals", xxz(8), f"3 u(1) ⊕ {ideals}")
