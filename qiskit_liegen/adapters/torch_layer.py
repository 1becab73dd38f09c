"""A circuit as a layer of a PyTorch network."""

import math
from dataclasses import replace
from typing import Any, NoReturn, Unpack

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit

from qiskit_liegen.circuits.parameters import ParameterChoice, Values, as_some_weights, split_inputs
from qiskit_liegen.circuits.states import StateLike
from qiskit_liegen.devices.settings import DeviceOptions
from qiskit_liegen.operators.convert import Generators, is_one_operator
from qiskit_liegen.running.backends import BackendLike, connect
from qiskit_liegen.running.prepared import Prepared, task_of
from qiskit_liegen.support.arguments import Array, Seed, check_size, random_generator, real_array
from qiskit_liegen.support.errors import InputError, LimitError

try:
    import torch
except ImportError as error:
    raise ImportError('This needs PyTorch: pip install "qiskit-liegen[torch]".') from error


class TorchLayer(torch.nn.Module):
    """A `torch.nn.Module` that gives a circuit's expectation values or probabilities.

    Gradients flow to its weights and to its inputs, from one reverse pass for all the outputs. The
    circuit runs on the CPU in double precision, whatever the tensors' device and type.

    Args:
        circuit: Any unitary circuit. A `PauliEvolutionGate` means the exact exponential.
        observables: What is measured, or a list of observables. Without any, the outputs are the
            probabilities of the outcomes.
        inputs: The parameters that take the data: a parameter, a vector, a name, or a list of them.
            All others are weights. Without inputs, the layer is called with no argument.
        qubits: For probabilities, the qubits that are measured, as for `probabilities`.
        initial: The initial weights, or a mapping with some. The rest are uniform on [0, 2π).
        state: The initial state, as a label such as `"++0"`, a circuit or a vector.
        backend: Where to run, as for `expectation`.
        shots: The shots for one number in the average measurement basis.
        seed: Seeds the initial weights and simulated shots. By default `torch.manual_seed` does.
        dtype: The weights' type; by default PyTorch's, which is `torch.float32` unless changed.
        **device: As for `expectation`. Each forward or backward pass has the budget to itself.

    Attributes:
        weights: The trainable `torch.nn.Parameter`, which is all of `state_dict()`.
        weight_names: The circuit's parameter for each entry of `weights`.
        input_names: The same for the last axis of the data.

    Raises:
        InputError: If an argument is malformed.
        LimitError: If the circuit is too large for the backend, or for every exact engine.

    Examples:
        >>> import torch
        >>> layer = lg.TorchLayer(lg.evolution_circuit("Y / 2"), "Z", initial=[np.pi / 6])  # cos θ
        >>> layer().backward()
        >>> layer.weights.grad
        tensor([-0.5000])
    """

    def __init__(
        self,
        circuit: QuantumCircuit,
        observables: Generators | None = None,
        inputs: ParameterChoice | None = None,
        *,
        qubits: ArrayLike | None = None,
        initial: Values | None = None,
        state: StateLike = None,
        backend: BackendLike = "auto",
        shots: int | None = None,
        seed: Seed = None,
        dtype: torch.dtype | None = None,
        **device: Unpack[DeviceOptions],
    ) -> None:
        super().__init__()
        task = task_of(circuit, observables, qubits, None, state)
        parameters = task.ir.parameters
        self._input_columns: list[int] = []
        self._weight_columns = list(range(len(parameters)))
        if inputs is not None:
            self._input_columns, self._weight_columns = split_inputs(parameters, inputs)
        self.input_names = tuple(parameters[k].name for k in self._input_columns)
        self.weight_names = tuple(parameters[k].name for k in self._weight_columns)

        if dtype is not None and not getattr(dtype, "is_floating_point", False):
            raise InputError(f"dtype must be a real type such as torch.float64, not {dtype!r}.")
        rng = random_generator(int(torch.randint(2**62, ())) if seed is None else seed)
        own = [parameters[k] for k in self._weight_columns]
        given = as_some_weights(own, _without_tensors(initial), "initial")
        weights = np.where(np.isnan(given), rng.uniform(0, 2 * math.pi, len(own)), given)
        self.weights = torch.nn.Parameter(
            torch.tensor(weights, dtype=dtype or torch.get_default_dtype())
        )

        # On a device each derivative costs circuits, so there is a prepared circuit for each answer
        # to (do the inputs need gradients, do the weights). Engines are made on first use.
        place = connect(backend, device)
        is_one_output = observables is not None and is_one_operator(observables)
        self._prepared = {
            needed: Prepared(replace(task, wrt=wrt), place, shots, rng, is_one_output=is_one_output)
            for needed, wrt in {
                (False, True): self._weight_columns,
                (True, False): self._input_columns,
                (True, True): self._input_columns + self._weight_columns,
            }.items()
        }
        _ = self._prepared[False, True].engine  # A circuit that is too large is refused now.

    def forward(self, x: torch.Tensor | None = None) -> torch.Tensor:
        """Return the outputs at each point of the data.

        Args:
            x: A tensor with any leading axes, and a last one over `input_names`.

        Returns:
            A tensor with the leading axes of `x`. A last axis runs over a list of observables, or
                over the outcomes. Its type is the wider of the data's and the weights'.

        Raises:
            InputError: If `x` does not match the inputs, or a number is not finite.
        """
        if x is None and not self.input_names:
            x = self.weights.new_zeros(0)
        self._check_data(x)
        return _Outputs.apply(self, x, self.weights)

    def extra_repr(self) -> str:
        """Return the sizes that `print(model)` shows."""
        return f"inputs={len(self.input_names)}, weights={len(self.weight_names)}"

    def _check_data(self, x: Any) -> None:
        if not isinstance(x, torch.Tensor) and self.input_names:
            raise InputError(f"x must be a torch.Tensor of data, not {type(x).__name__}.")
        if np.shape(x)[-1:] == (len(self.input_names),):
            return
        if not self.input_names:
            raise InputError(
                "This layer takes no data. Call it with no argument, or name the parameters that "
                "take the data with inputs=."
            )
        raise InputError(
            f"x has shape {tuple(x.shape)}, but its last axis needs one entry for each of "
            f"{len(self.input_names)} input(s) ({', '.join(self.input_names):.100})."
        )

    def _values(self, x: torch.Tensor, weights: torch.Tensor) -> Array:
        """Return the data and the weights side by side, in the circuit's order."""
        shape = (*x.shape[:-1], len(self.input_names) + len(self.weight_names))
        check_size("The parameter values", shape)
        values = np.empty(shape)
        values[..., self._input_columns] = real_array("x", _as_array(x))
        values[..., self._weight_columns] = real_array("weights", _as_array(weights))
        return values


class _Outputs(torch.autograd.Function):
    """The forward pass."""

    @staticmethod
    def forward(layer: TorchLayer, x: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        outputs = layer._prepared[False, True](layer._values(x, weights)).value
        dtype = torch.promote_types(x.dtype, weights.dtype)
        return torch.tensor(outputs, dtype=dtype, device=weights.device)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.layer, x, weights = inputs
        ctx.save_for_backward(x, weights)

    @staticmethod
    def backward(ctx: Any, cotangent: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        needed = ctx.needs_input_grad[1:]
        return None, *_Gradients.apply(ctx.layer, needed, *ctx.saved_tensors, cotangent)


class _Gradients(torch.autograd.Function):
    """The backward pass, as a node of the graph so that differentiating it is refused.

    PyTorch's `once_differentiable` would count second derivatives as zero if the cotangent is
    constant, as it is for a sum of the outputs.
    """

    @staticmethod
    def forward(
        layer: TorchLayer,
        needed: tuple[bool, bool],
        x: torch.Tensor,
        weights: torch.Tensor,
        cotangent: torch.Tensor,
    ) -> tuple[torch.Tensor | None, torch.Tensor | None]:
        products = layer._prepared[needed].vjp(layer._values(x, weights), _as_array(cotangent))
        by_x, by_weights = np.split(products, [x.shape[-1] if needed[0] else 0], axis=-1)
        over_the_batch = by_weights.sum(axis=tuple(range(x.ndim - 1)))
        return (
            x.new_tensor(by_x) if needed[0] else None,
            weights.new_tensor(over_the_batch) if needed[1] else None,
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> NoReturn:
        raise LimitError(
            "TorchLayer gives first derivatives only, so its gradient cannot be differentiated "
            "(double backward). In the loss, use a finite difference of the outputs instead."
        )


def _as_array(tensor: torch.Tensor) -> Array:
    """Return a tensor's numbers in double precision, since NumPy lacks some of PyTorch's types."""
    if tensor.is_complex():
        raise InputError("TorchLayer takes real tensors, and not complex ones.")
    array: Array = tensor.detach().cpu().double().numpy()
    return array


def _without_tensors(values: Any) -> Any:
    if isinstance(values, dict):
        return {key: _without_tensors(value) for key, value in values.items()}
    return _as_array(values) if isinstance(values, torch.Tensor) else values
