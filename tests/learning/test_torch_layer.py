import copy
import doctest
import io
import pickle
import subprocess
import sys

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Pauli, Statevector

import qiskit_liegen as lg

OBSERVABLES = ["ZI", "XY", "IZ"]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def model():
    """The inputs sort between the weights, and one angle mixes the two."""
    a, m, z = (ParameterVector(name, 2) for name in "amz")
    circuit = QuantumCircuit(2)
    circuit.ry(m[0], 0)
    circuit.rx(m[1] * a[0], 1)
    circuit.rzz(a[1], 0, 1)
    circuit.rx(z[0], 0)
    circuit.cry(z[1] + m[0], 0, 1)
    return circuit


def test_without_the_extra_only_the_name_fails():
    script = (
        "import sys, qiskit_liegen as lg; lg.prepare; assert 'torch' not in sys.modules;"
        "sys.modules['torch'] = None; lg.TorchLayer"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "qiskit-liegen[torch]" in ended.stderr.splitlines()[-1]


def test_the_docstrings_example(torch):
    (example,) = (t for t in doctest.DocTestFinder().find(lg.TorchLayer) if t.examples)
    example.globs |= {"lg": lg, "np": np}
    assert not doctest.DocTestRunner().run(example).failed


def test_outputs_agree_with_qiskit(torch):
    circuit, x = model(), torch.tensor([0.3, 1.1], dtype=torch.float64)
    how = {"inputs": ["m[1]", "m[0]"], "state": "+1", "initial": [0.5, 1.5, 2.5, 3.5]}
    bound = circuit.assign_parameters([0.5, 1.5, 1.1, 0.3, 2.5, 3.5])
    state = Statevector.from_label("+1").evolve(bound)
    expected = [state.expectation_value(Pauli(label)).real for label in OBSERVABLES]
    np.testing.assert_allclose(lg.TorchLayer(circuit, OBSERVABLES, **how)(x).detach(), expected)
    found = lg.TorchLayer(circuit, qubits=[1, 0], **how)(x).detach()
    np.testing.assert_allclose(found, state.probabilities([1, 0]))


@pytest.mark.parametrize("observables", [OBSERVABLES, "XY", None])
@pytest.mark.parametrize("axes", [(), (2, 2)])
@pytest.mark.parametrize("needed", [(True, True), (True, False), (False, True)])
def test_gradcheck(torch, observables, axes, needed):
    torch.manual_seed(0)
    layer = lg.TorchLayer(model(), observables, inputs="m")
    x = torch.rand(*axes, 2, dtype=torch.float64, requires_grad=needed[0])
    weights = torch.rand(4, dtype=torch.float64, requires_grad=needed[1])

    def outputs(x, weights):
        return torch.func.functional_call(layer, {"weights": weights}, (x,))

    assert torch.autograd.gradcheck(outputs, (x, weights))


def test_no_inputs_no_weights_and_no_rows(torch):
    circuit = lg.evolution_circuit("Y / 2")
    born = lg.TorchLayer(circuit, initial=torch.ones(1, requires_grad=True))
    born()[1].backward()
    assert born.weights.grad.item() == pytest.approx(np.sin(1) / 2)
    fixed, x = lg.TorchLayer(circuit, "Z", circuit.parameters), torch.ones(3, 1, requires_grad=True)
    fixed(x).sum().backward()
    np.testing.assert_allclose(x.grad, -np.sin(1), rtol=1e-6)
    layer = lg.TorchLayer(model(), OBSERVABLES, "m")
    outputs = layer(torch.zeros(0, 2))
    outputs.sum().backward()
    assert outputs.shape == (0, 3) and layer.weights.grad.tolist() == [0] * 4


def test_types(torch):
    layer = lg.TorchLayer(model(), "ZI", "m")
    for given in (torch.int64, torch.bfloat16, torch.float32):
        assert layer(torch.ones(2, dtype=given)).dtype == torch.float32
    output = layer(torch.ones(2, dtype=torch.float64))
    output.backward()
    assert (output.dtype, layer.weights.grad.dtype) == (torch.float64, torch.float32)
    assert layer.double()(torch.ones(2)).dtype == torch.float64


def test_seeds_and_partial_initial_weights(torch):
    def weights(torch_seed, **how):
        torch.manual_seed(torch_seed)
        return lg.TorchLayer(model(), "ZI", "m", **how).weights.tolist()

    assert weights(0) == weights(0) != weights(1)
    assert weights(0, seed=5) == weights(1, seed=5)
    assert weights(0, initial={"z": [1, 2]}) == [*weights(0)[:2], 1, 2]


@pytest.mark.parametrize("how", [{}, {"shots": 50}])
def test_copies(torch, how):
    layer, x = lg.TorchLayer(model(), OBSERVABLES, "m", seed=1, **how), torch.ones(2)
    layer(x).sum().backward()
    copies = [copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))]
    expected = layer(x)
    assert all(torch.equal(own(x), expected) for own in copies)
    file, other = io.BytesIO(), lg.TorchLayer(model(), OBSERVABLES, "m", seed=2)
    torch.save(layer.state_dict(), file)
    other.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert torch.equal(other.weights, layer.weights)


def test_shots_shift_only_what_needs_a_gradient(torch, monkeypatch):
    asked, vjp = [], lg.Prepared.vjp
    monkeypatch.setattr(
        lg.Prepared, "vjp", lambda self, *given: asked.append(len(self.wrt)) or vjp(self, *given)
    )
    exact, sampled = (lg.TorchLayer(model(), "ZI", "m", seed=0, shots=s) for s in (None, 4000))
    for layer in (exact, sampled):
        layer(torch.ones(2)).backward()
    assert 0 < (sampled.weights.grad - exact.weights.grad).abs().max() < 0.06
    exact(torch.ones(2, requires_grad=True)).backward()
    exact.requires_grad_(False)(torch.ones(2, requires_grad=True)).backward()
    assert asked == [4, 4, 6, 2]


def test_double_backward_is_refused_and_not_taken_as_zero(torch):
    layer, x = lg.TorchLayer(model(), "ZI", "m"), torch.ones(2, requires_grad=True)
    output = layer(x)
    (gradient,) = torch.autograd.grad(output, x, create_graph=True)
    assert torch.equal(torch.func.grad(layer)(x), gradient)
    with pytest.raises(lg.LimitError, match="first derivatives only"):
        (output + gradient.square().sum()).backward()


def test_bad_input(torch):
    layer = lg.TorchLayer(model(), "ZI", "m")
    for x, message in [
        (None, "torch.Tensor"),
        (np.ones(2), "torch.Tensor"),
        (torch.ones(2, 1), r"shape \(2, 1\).*m\[0\]"),
        (torch.tensor([0, np.nan]), "x must be finite"),
        (torch.ones(2) * 1j, "real"),
    ]:
        with pytest.raises(lg.InputError, match=message):
            layer(x)
    with pytest.raises(lg.InputError, match="inputs="):
        lg.TorchLayer(model(), "ZI")(torch.ones(2))
    for how in ({"dtype": torch.int64}, {"initial": [0.0]}, {"qubits": [0]}, {"shots": 0}):
        with pytest.raises(lg.InputError, match=next(iter(how))):
            lg.TorchLayer(model(), "ZI", "m", **how)
