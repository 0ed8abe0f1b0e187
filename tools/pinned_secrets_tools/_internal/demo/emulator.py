"""Starting and stopping the emulator, in an environment that can't reach an AWS account."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from pinned_secrets_tools._internal.errors import UsageError

REGION = "us-east-1"
_START_SECONDS = 60
_SERVER = ("-m", "pinned_secrets_tools._internal.demo.server")


def sealed_environment(endpoint: str | None) -> dict[str, str]:
    """This process's environment, with dummy keys in place of anything that leads to AWS."""
    return {
        **{key: value for key, value in os.environ.items() if not key.startswith("AWS_")},
        **({"AWS_ENDPOINT_URL": endpoint} if endpoint else {}),
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "SAM_CLI_TELEMETRY": "0",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


@contextlib.contextmanager
def emulator(python: str = sys.executable, program: Sequence[str] = _SERVER) -> Iterator[None]:
    """Inside, this process and its children call the emulator. `python` runs `program`, with the demo extra."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = sealed_environment(f"http://127.0.0.1:{port}")
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        settings = {
            "BIND_HOST": "127.0.0.1",
            "MINISTACK_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(port),
            "SFTP_ENABLED": "0",
            "IOT_MTLS_ENABLED": "0",
            "PERSIST_STATE": "0",
            "TMPDIR": folder,
            "DOCKER_HOST": f"unix://{folder}/no-docker",
        }
        server = subprocess.Popen(
            [python, *program],
            env=environment | settings,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            if not _listening(server, port):
                raise UsageError(f"the emulator didn't start: {Path(log.name).read_text()[-500:]}")
            with _replaced(environment):
                yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # Its functions' workers too.
            server.wait()


def _listening(server: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return True
        time.sleep(0.05)
    return False


@contextlib.contextmanager
def _replaced(environment: dict[str, str]) -> Iterator[None]:
    saved = dict(os.environ)
    os.environ.clear()
    os.environ.update(environment)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)
