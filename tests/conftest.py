import logging
import sys

import pytest
from threadpoolctl import threadpool_limits

from qiskit_liegen import cli
from qiskit_liegen.devices.ibm import jobs, service
from tests import loopback


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """The tests already run on every core, where BLAS's own threads would only spin."""
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own)

    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(autouse=True)
def no_account(monkeypatch, tmp_path):
    """Hide the user's own IBM account and journal."""
    monkeypatch.setenv("LIEGEN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("IBM_CREDENTIALS_FILE", str(tmp_path / "none"))
    monkeypatch.delenv("QISKIT_IBM_TOKEN", raising=False)
    # The client fixes this path when it is imported, so changing HOME is not enough.
    file = str(tmp_path / "qiskit-ibm.json")
    monkeypatch.setattr(
        "qiskit_ibm_runtime.accounts.management._DEFAULT_ACCOUNT_CONFIG_JSON_FILE", file
    )


@pytest.fixture(autouse=True)
def only_loopback():
    loopback.refused.clear()
    yield
    assert not loopback.refused


@pytest.fixture
def liegen(monkeypatch, capsys, tmp_path):
    """Run the command in this process, in a scratch folder. Returns its exit code and output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["liegen", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        captured, code = capsys.readouterr(), stop.value.code
        if isinstance(code, str):
            return 1, code
        return code or 0, captured.out + captured.err

    return run


@pytest.fixture
def ibm(monkeypatch, tmp_path, caplog):
    """The stand-in, with an account for it. Afterwards the token must be in no file or log."""
    from tests.stand_in import TOKEN, StandIn  # Slow to import, and few tests need it.

    server = StandIn()
    for name, value in server.environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(service, "RETRY_WAITS", (0.01, 0.01))
    monkeypatch.setattr(jobs, "WINDOW_SECONDS", 0.01)
    caplog.set_level(logging.INFO, "qiskit_liegen")
    yield server
    server.shutdown()
    server.server_close()
    assert not [
        file
        for file in tmp_path.rglob("*")
        if file.is_file() and TOKEN.encode() in file.read_bytes()
    ]
    assert not [record for record in caplog.get_records("call") if TOKEN in record.getMessage()]


@pytest.fixture(params=["statevector", "contraction", "algebra", "sector"])
def exact_backend(request, monkeypatch):
    """Each engine, with the statevector once on all basis states and once on the reachable."""
    if request.param != "sector":
        return request.param
    monkeypatch.setattr("qiskit_liegen.engines.statevector.engine._LEAST_SECTOR_QUBITS", 0)
    monkeypatch.setattr("qiskit_liegen.engines.statevector.engine._SECTOR_SHARE", 1)
    return "statevector"
