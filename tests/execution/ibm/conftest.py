import logging

import pytest

from qiskit_liegen.execution.ibm import service
from tests.stand_in import TOKEN, StandIn


@pytest.fixture
def ibm(monkeypatch, tmp_path, caplog):
    """The stand-in, with an account for it. Afterwards the token must be in no file or log."""
    server = StandIn()
    for name, value in (server.environment() | {"LIEGEN_HOME": str(tmp_path / "home")}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(service, "RETRY_WAITS", (0.01, 0.01))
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
