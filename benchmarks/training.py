"""One training step of the paper's model on 1,000 points.

Goals: at most 500 rows, at most 1.5 times bare Aer's time for them, and 5,000 times faster than
qiskit-machine-learning's EstimatorQNN on the same exact circuit.
"""

import numpy as np
from harness import clear_caches, compare, timed
from qiskit import transpile
from qiskit_aer.primitives import EstimatorV2
from qiskit_machine_learning.neural_networks import EstimatorQNN

import qiskit_liegen as lg
from qiskit_liegen.circuits.reading import read_circuit
from qiskit_liegen.circuits.template import exact_template
from qiskit_liegen.operators.convert import as_operator
from qiskit_liegen.studies.paper_model import random_generators

rng = np.random.default_rng(0)
model = lg.model_circuit(random_generators(3, 5, 10, rng))
x, weights = rng.uniform(-1, 1, 1000), rng.uniform(0, 2 * np.pi, 5)
observable = as_operator("IIZ").to_qiskit()


def train(steps):
    return lg.fit(model, observable, x, np.cos(x), inputs="x", initial=weights, steps=steps)


first, _ = timed(lambda: train(1), before=clear_caches)
step = timed(lambda: train(20))[0] / 20
at_nodes = {"x": np.arange(7), "θ": weights}
rows = 7 + lg.gradient(model, observable, at_nodes, wrt="θ").circuits
print(f"rows in a step: {rows}; goal 500 {'met' if rows <= 500 else 'MISSED'}")

print(f"a one-step fit, set-up included: {first:.3g} s")

circuit = exact_template(read_circuit(model)).circuit
angles = rng.normal(size=(rows, circuit.num_parameters))
for name, options in [
    ("bare Aer", {}),
    ("bare Aer, runtime binding", {"runtime_parameter_bind_enable": True}),
]:
    estimator = EstimatorV2(options={"backend_options": options})
    bare, _ = timed(lambda e=estimator: e.run([(circuit, observable, angles)]).result(), 10)
    compare("a step", step, name, bare, 1 / 1.5)

network = EstimatorQNN(
    circuit=transpile(model, basis_gates=["rz", "ry", "sx", "cx"], optimization_level=1),
    observables=observable,
    input_params=model.parameters[:1],
    weight_params=model.parameters[1:],
    default_precision=0,
)
points = x[:4, None]
peer, (_, (_, slopes)) = timed(
    lambda: (network.forward(points, weights), network.backward(points, weights)), 1
)
ours = lg.gradient(model, observable, {"x": points, "θ": weights}, wrt="θ").value
np.testing.assert_allclose(slopes[:, 0], ours, atol=1e-6)
compare("a step", step, "EstimatorQNN (4 points, scaled to 1,000)", peer / 4 * 1000, 5000)
