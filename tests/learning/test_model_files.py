import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from qiskit import transpile
from qiskit.circuit import library
from qiskit.transpiler import CouplingMap

import qiskit_liegen as lg
from qiskit_liegen.learning import model_files
from tests.twins import random_circuit, random_sum

SAMPLE = Path(__file__).parents[1] / "stored" / "model-1.json"
SAMPLE_2 = SAMPLE.with_name("model-2.json")
X = np.linspace(-1, 1, 12)


def classifier():
    circuit, labels = lg.model_circuit(["XY + 0.5 ZI", "IY", "ZX - 0.3 YY"]), ["a", "b", "c"] * 4
    how = {"loss": "cross_entropy", "scale": True, "validation": (X, labels), "steps": 3}
    how["initial"] = np.random.default_rng(np.random.default_rng(0).integers(2**63)).uniform(
        0, 2 * np.pi, 3
    )
    return lg.fit(circuit, ["IZ", "ZI + 2", "XX"], X, sorted(labels), inputs="x", **how)


def test_a_model_predicts_the_same_in_another_process(tmp_path):
    trained, path = classifier(), tmp_path / "model.json"
    trained.save(path)
    script = (
        "import sys, qiskit_liegen as lg; print(lg.Fit.load(sys.argv[1]).predict([0.3]).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    np.testing.assert_allclose(json.loads(printed), trained.predict([0.3]), atol=1e-14)
    loaded = lg.Fit.load(path)
    for name in ("weights", "history", "validation_history", "classes", "scale", "bias"):
        assert getattr(loaded, name).tolist() == getattr(trained, name).tolist()


def test_a_stored_model_still_opens():
    loaded, trained = lg.Fit.load(SAMPLE), classifier()
    np.testing.assert_allclose(loaded.probabilities(X), trained.probabilities(X), atol=1e-9)
    assert loaded.classes.tolist() == ["a", "b", "c"] and len(loaded.history) == 3


@pytest.mark.parametrize("seed", range(12))
def test_any_circuit_comes_back(seed, tmp_path):
    rng = np.random.default_rng(seed)
    circuit, observable, inputs = random_circuit(rng), random_sum(rng, 3), "p[0]"
    if seed == 0:
        line, inputs = CouplingMap.from_line(4), "θ[0]"
        circuit = transpile(library.efficient_su2(3), coupling_map=line, initial_layout=[3, 0, 2])
    trained = lg.fit(circuit, observable, X, X, inputs=inputs, scale=True, steps=0, seed=0)
    trained.save(tmp_path / "model")
    np.testing.assert_allclose(lg.Fit.load(tmp_path / "model").predict(X), trained.predict(X))


def test_an_exactly_trained_model_runs_on_a_device():
    loaded = lg.Fit.load(SAMPLE)
    noisy, errors = loaded.predict(X[:2], backend="fake_fez", shots=4000, seed=0, return_std=True)
    assert errors.all() and np.abs(noisy - loaded.predict(X[:2])).max() < 0.2 * loaded.scale.max()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "upgrade"),
        ({"format_version": 2}, "checksum"),
        ({"columns": ["a", "b"]}, "do not match"),
        ({"format": "other"}, "not a model"),
        ({"weights": [1]}, "do not match"),
        ({"history": "x"}, "'history'"),
        ({"circuit": "AAAA"}, "QPY"),
        ({"observables": [[["Z", [9], 1]]] * 3}, "damaged"),
    ],
)
def test_a_damaged_file_is_refused(change, cause, tmp_path):
    (tmp_path / "model").write_text(json.dumps(json.loads(SAMPLE.read_bytes()) | change))
    with pytest.raises(lg.InputError, match=cause):
        lg.Fit.load(tmp_path / "model")


def test_no_changed_bit_changes_a_model(tmp_path, monkeypatch):
    content, path = SAMPLE_2.read_bytes(), tmp_path / "model"
    keys, passed = json.loads(content), []
    monkeypatch.setattr(model_files, "_checked", passed.append)  # It would read the QPY.
    version = content.index(b'"format_version":') + len('"format_version":')
    for place in {*range(0, len(content), 37), version, content.index(b"checksum")}:
        for bit in range(8):
            changed = bytearray(content)
            changed[place] ^= 1 << bit
            path.write_bytes(changed)
            with suppress(lg.InputError):
                model_files.read_model(path)
                assert json.loads(changed) == keys  # Only a float's 17th digit can differ.
    assert len(passed) < 10


def test_another_version_does_not_get_round_the_checksum(tmp_path):
    keys, path = json.loads(SAMPLE_2.read_bytes()), tmp_path / "model"
    path.write_text(json.dumps(keys, indent=2))
    assert lg.Fit.load(path).weights.tolist() == keys["weights"]
    for changed in (keys, {key: keys[key] for key in keys if key != "checksum"}):
        path.write_text(json.dumps(changed | {"format_version": 1}))
        with pytest.raises(lg.InputError, match="checksum"):
            lg.Fit.load(path)


def test_the_stored_model_of_version_2_predicts_what_it_did():
    stored = json.loads(SAMPLE_2.with_name("model-2-predictions.json").read_bytes())
    loaded = lg.Fit.load(SAMPLE_2)
    np.testing.assert_allclose(loaded.probabilities(stored["x"]), stored["probabilities"])
    assert loaded.classify(stored["x"]).tolist() == stored["classes"]
