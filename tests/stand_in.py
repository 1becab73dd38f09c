"""A stand-in for IBM's service on 127.0.0.1, which the unpatched client can use.

It shows what the client does, not what IBM accepts. The client's internal names are kept here.
"""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import jwt
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models.simulator import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

TOKEN = "made-up-api-key-0123456789"
CRN = "crn:v1:bluemix:public:quantum-computing:us-east:a/made-up:instance::"
DEVICES = {"ibm_small": FakeManilaV2, "ibm_other": FakeManilaV2, "ibm_large": FakeFez}


def decode_program(job):
    converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[job["params"]["schema_version"]]
    return converter.decoder(converter.model.model_validate(job["params"]))[0]


def executions(job):
    program = decode_program(job)
    return program.shots * sum(item.size() for item in program.items)


def simulate(job, seed):
    program = decode_program(job)
    for item in program.items:
        item.samplex.finalize()
    method = "matrix_product_state" if job["backend"] == "ibm_large" else "statevector"
    result = run_quantum_program(
        AerSimulator(method=method), program, SimulatorOptions(seed_simulator=seed)
    )
    items = [
        {
            "results": {name: CompressedTensorModel.from_numpy(item[name]) for name in item},
            "metadata": {},
        }
        for item in result
    ]
    echoed = {
        key: job["params"]["quantum_program"][key] for key in ("passthrough_data", "semantic_role")
    }
    return QuantumProgramResultModel(
        data=items, metadata={"chunk_timing": []}, **echoed
    ).model_dump_json()


class StandIn(ThreadingHTTPServer):
    """Set `state` for new jobs, and `hooks[route]` to a function that may replace a reply."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.jobs, self.hooks, self.requests = {}, {}, []
        self.state = {"status": "Completed"}
        self.usage = {"usage_limit_seconds": 600, "usage_consumed_seconds": 0}
        self.queues = {"ibm_small": 1, "ibm_other": 5, "ibm_large": 9}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def environment(self):
        """Return the variables that lead the client here. It keeps a URL with "experimental"."""
        hosts = dict.fromkeys(("IAM_URL", "GLOBAL_SEARCH_URL", "GLOBAL_CATALOG_URL"), self.url)
        account = {
            "QISKIT_IBM_TOKEN": TOKEN,
            "QISKIT_IBM_URL": f"{self.url}/experimental",
            "QISKIT_IBM_INSTANCE": CRN,
        }
        return hosts | account | {"USAGE_DATA_OPT_OUT": "True", "NO_PROXY": "127.0.0.1"}

    def live_jobs(self):
        return [job for job in self.jobs.values() if job["state"]["status"] != "Cancelled"]

    def finish(self):
        self.state = {"status": "Completed"}
        for job in self.live_jobs():
            job["state"] = self.state

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""

    def login(self, **_):
        claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600}
        return {"access_token": jwt.encode(claims, None, "none"), "expires_in": 3600}

    def search(self, **_):
        item = {"crn": CRN, "name": "free", "service_plan_unique_id": "plan", "tags": []}
        return {"items": [item | {"doc": {"extensions": {"allocation": 600}}}]}

    def plan(self, **_):
        return {
            "overview_ui": {"en": {"display_name": "open"}},
            "metadata": {"pricing": {"type": "free"}},
        }

    def backends(self, **_):
        online = {"status": {"name": "online"}, "qubits": 5}
        return {
            "devices": [
                online | {"name": name, "queue_length": n} for name, n in self.queues.items()
            ]
        }

    def describe(self, name, part, **_):
        if part == "status":
            return {"state": True, "status": "active", "length_queue": 0}
        kind = DEVICES[name]
        file = kind.conf_filename if part == "configuration" else kind.props_filename
        return json.loads(Path(kind.dirname, file).read_text()) | {"backend_name": name}

    def read_usage(self, **_):
        return dict(self.usage)

    def submit(self, body, **_):
        name = f"job{len(self.jobs)}"
        self.jobs[name] = json.loads(body) | {"id": name, "state": self.state}
        return self.job(name)

    def job(self, name, **_):
        shown = {
            key: self.jobs[name].get(key)
            for key in ("id", "backend", "state", "tags", "session_id")
        }
        return shown | {"program": {"id": "executor"}, "created": "2030-01-01T00:00:00Z"}

    def list_jobs(self, query, **_):
        found = [
            self.job(n) for n, job in self.jobs.items() if set(query["tags"]) <= set(job["tags"])
        ]
        return {"jobs": found, "count": len(found)}

    def results(self, name, **_):
        if self.jobs[name]["state"]["status"] != "Completed":
            return "no result"
        return simulate(self.jobs[name], list(self.jobs).index(name))

    def cancel(self, name, **_):
        if self.jobs[name]["state"]["status"] == "Completed":
            return 409
        self.jobs[name]["state"] = {"status": "Cancelled"}
        return {}

    def session(self, **_):
        return {"id": "batch0"}


ROUTES = {
    "POST /identity/token": "login",
    "POST /v3/resources/search": "search",
    "GET /plan": "plan",
    "GET /backends": "backends",
    r"GET /backends/(?P<name>\w+)/(?P<part>\w+)": "describe",
    "GET /instances/usage": "read_usage",
    "POST /jobs": "submit",
    "GET /jobs": "list_jobs",
    r"GET /jobs/(?P<name>\w+)": "job",
    r"GET /jobs/(?P<name>\w+)/results": "results",
    r"POST /jobs/(?P<name>\w+)/cancel": "cancel",
    r"(POST|PATCH) /sessions.*": "session",
}
HANG_UP = object()


class Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        url, server = urlparse(self.path), self.server
        line = f"{self.command} {url.path.removeprefix('/experimental')}"
        server.requests.append(line)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        match, route = next(
            (m, name) for pattern, name in ROUTES.items() if (m := re.fullmatch(pattern, line))
        )

        def usual():
            return getattr(server, route)(body=body, query=parse_qs(url.query), **match.groupdict())

        reply = server.hooks[route](usual) if route in server.hooks else usual()
        if reply is HANG_UP:
            return
        status, reply = (reply, f"refused for {TOKEN}") if isinstance(reply, int) else (200, reply)
        data = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = handle_request

    def log_message(self, *_):
        pass
