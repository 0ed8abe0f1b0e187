"""Lambda's side of the runtime API, so that a built function runs under awslambdaric as it does in Lambda."""

import contextlib
import http.server
import json
import os
import queue
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from tests.support import tool


class Runtime(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Api)
        self.events, self.results = queue.Queue(), queue.Queue()
        self.process, self.initialised = None, threading.Event()

    def invoke(self, event):
        self.events.put(event)
        path, body = self.results.get(timeout=120)
        if not path.endswith("/response"):
            raise RuntimeError(f"{path}: {body}")
        return json.loads(body)

    def peak_megabytes(self):
        """Linux only."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


class _Api(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.initialised.set()
        if (event := self.server.events.get()) is None:
            return
        headers = {
            "Lambda-Runtime-Aws-Request-Id": "request",
            "Lambda-Runtime-Deadline-Ms": round((time.time() + 900) * 1000),
            "Content-Type": "application/json",
        }
        self._answer(200, json.dumps(event).encode(), headers)

    def do_POST(self):
        self.server.results.put((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
        with contextlib.suppress(ConnectionError):  # With its result in, the function may have been stopped.
            self._answer(202, b"", {})

    def _answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def start_function(code, layer, variables):
    """Lambda mounts the code read-only, so no bytecode is kept."""
    with Runtime() as runtime, tempfile.TemporaryFile() as log:
        threading.Thread(target=runtime.serve_forever, args=(0.005,), daemon=True).start()
        environment = {
            **os.environ,
            **variables,
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{runtime.server_port}",
            "PYTHONPATH": str(layer / "python"),
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        command = [tool("runtime", "python"), "-m", "awslambdaric", "app.handler"]
        runtime.process = subprocess.Popen(command, cwd=code, env=environment, stdout=log, stderr=log)
        try:
            yield runtime
        finally:
            runtime.process.kill()
            runtime.process.wait()
            runtime.events.put(None)
            runtime.shutdown()
