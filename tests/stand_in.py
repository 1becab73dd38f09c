"""A stand-in for IBM's service on 127.0.0.1, which the unpatched client can use.

It bills and limits as IBM's documentation says, and knows nothing of this package:

- A job uses about 2 s for each sub-job, and for each shot the device's `default_rep_delay` and the
  circuit's time. One that passes its limit is cancelled. One that times out, fails or is cancelled
  while it runs is billed for what it used.
- Each instance has its own plan, devices and jobs, and its quota in resource units.
- At most five submissions are taken in a window, which is a minute at IBM.
- A batch has a time to live. After that it takes no job, and those still queued in it fail.
- A finished job's result can be a 204, and a private one can be read once.

It shows what the client does, not what IBM accepts. The client's internal names are kept here.
"""

import json
import math
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import jwt
import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeManilaV2
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import run_quantum_program
from qiskit_ibm_runtime.options_models.simulator import SimulatorOptions
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

TOKEN = "made-up-api-key-0123456789"
CRN = "crn:v1:bluemix:public:quantum-computing:us-east:a/made-up:instance::"
PAID_CRN = CRN.replace(":instance:", ":paid:")
INSTANCES = {CRN: ("free", "open", "free"), PAID_CRN: ("company", "pay-as-you-go", "paygo")}
DEVICES = {"ibm_large": FakeFez}
"""Any other has the five qubits of FakeManilaV2."""

REP_DELAYS = {"ibm_slow": 4000.0, "ibm_quick": 1.0}
SECONDS_IN_A_UNIT = 45
TIMED_OUT = {"status": "Cancelled", "reason": "Ran too long", "reason_code": 1305}


def decode_program(job):
    converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[job["params"]["schema_version"]]
    return converter.decoder(converter.model.model_validate(job["params"]))[0]


def executions(job):
    program = decode_program(job)
    return program.shots * sum(item.size() for item in program.items)


def simulate(job, seed, readout_error=0.0):
    program = decode_program(job)
    for item in program.items:
        if hasattr(item, "samplex"):
            item.samplex.finalize()
    method = "matrix_product_state" if job["backend"] == "ibm_large" else "statevector"
    result = run_quantum_program(
        AerSimulator(method=method), program, SimulatorOptions(seed_simulator=seed)
    )
    rng = np.random.default_rng(seed)

    def read(name, bits):
        is_measured = not name.startswith(("measurement_flips", "pauli_signs"))
        return bits ^ (rng.random(bits.shape) < readout_error * is_measured)

    items = [
        {
            "results": {
                name: CompressedTensorModel.from_numpy(read(name, item[name])) for name in item
            },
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
    """Set `state` for new jobs, and `hooks[route]` to a function that may replace a reply.

    Attributes:
        instances: The CRNs that the account has.
        queues: The length of each device's queue. `paid_only` are not in the free instance.
        sub_jobs: How many a new job is split into.
        slowdown: How many times longer than usual a new job's shots take.
        unlisted: The jobs that a search does not find yet.
        readout_error: The chance that a measured bit is flipped.
        window: The seconds in which five submissions are taken.
        batch_life: How long a batch lives, counted in submissions so that no clock decides.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.jobs, self.hooks, self.requests = {}, {}, []
        self.state = {"status": "Completed"}
        self.usage = {"usage_limit_ru": 10, "usage_limit_seconds": 600, "usage_consumed_ru": 0}
        self.readout_error = 0.0
        self.queues = {"ibm_small": 1, "ibm_other": 5, "ibm_large": 9, "ibm_slow": 20}
        self.instances, self.paid_only, self.unlisted = [CRN], set(), set()
        self.sub_jobs, self.slowdown, self.window = 1, 1, 0.0
        self.submissions, self.sessions = [], []
        self.batch_life, self.batch_ends, self.closed = math.inf, {}, set()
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
            if job["state"]["status"] != "Failed":
                self._enter(job, self.state)

    def bill(self):
        return sum(job["used"] for job in self.jobs.values())

    def _enter(self, job, state):
        limit = job.get("cost", math.inf)
        if state["status"] == "Completed" and job["needs"] > limit:
            state = TIMED_OUT
        was_running = job.get("state", {}).get("status") == "Running"
        if state.get("reason_code") == TIMED_OUT["reason_code"]:
            job["used"] = limit
        elif state["status"] == "Completed":
            job["used"] = job["needs"]
        elif state["status"] == "Failed" or (state["status"] == "Cancelled" and was_running):
            job["used"] = min(math.ceil(job["needs"] / 2), limit)
        job["state"] = state

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""

    def login(self, **_):
        claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600}
        return {"access_token": jwt.encode(claims, None, "none"), "expires_in": 3600}

    def search(self, **_):
        allocation = {"tags": [], "doc": {"extensions": {"allocation": 600}}}
        items = [
            {"crn": crn, "name": INSTANCES[crn][0], "service_plan_unique_id": INSTANCES[crn][1]}
            for crn in self.instances
        ]
        return {"items": [item | allocation for item in items]}

    def plan(self, name, **_):
        (pricing,) = (pricing for _, plan, pricing in INSTANCES.values() if plan == name)
        return {
            "overview_ui": {"en": {"display_name": name}},
            "metadata": {"pricing": {"type": pricing}},
        }

    def backends(self, crn, **_):
        online = {"status": {"name": "online"}, "qubits": 5}
        names = [name for name in self.queues if crn == PAID_CRN or name not in self.paid_only]
        return {"devices": [online | {"name": n, "queue_length": self.queues[n]} for n in names]}

    def describe(self, name, part, **_):
        if part == "status":
            return {"state": True, "status": "active", "length_queue": 0}
        kind = DEVICES.get(name, FakeManilaV2)
        file = kind.conf_filename if part == "configuration" else kind.props_filename
        found = json.loads(Path(kind.dirname, file).read_text()) | {"backend_name": name}
        if part == "configuration" and name in REP_DELAYS:
            found |= {"default_rep_delay": REP_DELAYS[name], "rep_delay_range": [0, 10_000]}
        return found

    def read_usage(self, crn, **_):
        return dict(self.usage) if crn == CRN else {"usage_consumed_ru": 0}

    def submit(self, body, crn, **_):
        now = time.time()
        if sum(now - earlier < self.window for earlier in self.submissions) >= 5:
            return 429
        name, job = f"job{len(self.jobs)}", json.loads(body)
        for batch, end in list(self.batch_ends.items()):
            if len(self.submissions) >= end:
                self.expire(batch)
        if job.get("session_id") in self.closed:
            return 400
        self.submissions.append(now)
        for_a_shot = 1e-6 * (REP_DELAYS.get(job["backend"], 250) + 20) * self.slowdown
        needs = math.ceil(2 * self.sub_jobs + for_a_shot * executions(job))
        job |= {"id": name, "crn": crn, "needs": needs, "used": 0, "reads": 0}
        self._enter(job, self.state)
        self.jobs[name] = job
        return self.job(name, crn)

    def job(self, name, crn, **_):
        if self.jobs[name]["crn"] != crn:
            return 404
        keys = ("id", "backend", "state", "tags", "session_id", "private")
        shown = {key: self.jobs[name].get(key) for key in keys}
        return shown | {"program": {"id": "executor"}, "created": "2030-01-01T00:00:00Z"}

    def list_jobs(self, query, crn, **_):
        found = [
            self.job(name, crn)
            for name, job in list(self.jobs.items())
            if job["crn"] == crn and name not in self.unlisted
            if set(query["tags"]) <= set(job["tags"])
        ]
        return {"jobs": found, "count": len(found)}

    def results(self, name, **_):
        job = self.jobs[name]
        if job["state"]["status"] != "Completed" or (job.get("private") and job["reads"]):
            return 204
        job["reads"] += 1
        return simulate(job, list(self.jobs).index(name), self.readout_error)

    def metrics(self, name, **_):
        job = self.jobs[name]
        if job["state"]["status"] not in ("Completed", "Failed", "Cancelled"):
            return {"usage": {"status": "pending"}}
        units = job["used"] / SECONDS_IN_A_UNIT
        details = [{"value": units, "unit": "resource_units", "metric": {"value": job["used"]}}]
        return {"usage": {"status": "complete", "value": units, "details": details}}

    def cancel(self, name, **_):
        if self.jobs[name]["state"]["status"] in ("Completed", "Failed", "Cancelled"):
            return 409
        self._enter(self.jobs[name], {"status": "Cancelled"})
        return {}

    def open_session(self, body, **_):
        self.sessions.append(json.loads(body)["mode"])
        name = f"batch{len(self.sessions) - 1}"
        self.batch_ends[name] = len(self.submissions) + self.batch_life
        return {"id": name}

    def close_session(self, name, **_):
        self.closed.add(name)
        return {}

    def expire(self, batch):
        self.closed.add(batch)
        for job in self.jobs.values():
            if job.get("session_id") == batch and job["state"]["status"] == "Queued":
                job["state"] = {"status": "Failed", "reason": "The batch has expired."}


ROUTES = {
    "POST /identity/token": "login",
    "POST /v3/resources/search": "search",
    r"GET /(?P<name>open|pay-as-you-go)": "plan",
    "GET /backends": "backends",
    r"GET /backends/(?P<name>\w+)/(?P<part>\w+)": "describe",
    "GET /instances/usage": "read_usage",
    "POST /jobs": "submit",
    "GET /jobs": "list_jobs",
    r"GET /jobs/(?P<name>\w+)": "job",
    r"GET /jobs/(?P<name>\w+)/results": "results",
    r"POST /jobs/(?P<name>\w+)/cancel": "cancel",
    r"GET /jobs/(?P<name>\w+)/metrics": "metrics",
    "POST /sessions": "open_session",
    r"PATCH /sessions/(?P<name>\w+)": "close_session",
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
            asked = {"body": body, "query": parse_qs(url.query), "crn": self.headers["Service-CRN"]}
            return getattr(server, route)(**asked, **match.groupdict())

        reply = server.hooks[route](usual) if route in server.hooks else usual()
        if reply is HANG_UP:
            return
        status, reply = (reply, f"refused for {TOKEN}") if isinstance(reply, int) else (200, reply)
        data = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        data = b"" if status == 204 else data
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = handle_request

    def log_message(self, *_):
        pass
