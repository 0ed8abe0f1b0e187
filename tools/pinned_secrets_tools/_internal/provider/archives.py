"""The archives of the provider's functions and layer. The same source always gives the same archives."""

import hashlib
import io
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pinned_secrets
from pinned_secrets._internal.model.names import digest
from pinned_secrets_tools._internal.errors import UsageError
from pinned_secrets_tools._internal.provider.source import PROJECT

Files = Mapping[str, bytes]
_PLATFORMS = {"arm64": "manylinux2014_aarch64", "x86_64": "manylinux2014_x86_64"}


@dataclass(frozen=True)
class Archive:
    """The code of one resource of the template."""

    logical_id: str
    uri_property: str
    """CodeUri or ContentUri."""
    files: Files

    @cached_property
    def name(self) -> str:
        """It changes when a file does, which is what makes CloudFormation fetch the archive again."""
        contents = {path: hashlib.sha256(data).hexdigest() for path, data in self.files.items()}
        return f"{self.logical_id}-{digest(contents, 32)}.zip"

    @cached_property
    def zipped(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for path, data in sorted(self.files.items()):
                entry = zipfile.ZipInfo(path)  # Its date is a fixed one.
                entry.create_system, entry.external_attr = 3, 0o100644 << 16  # A Unix file that anyone may read.
                archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()


def build(template: dict[str, Any], *, with_dependencies: bool = True) -> list[Archive]:
    """One for each function and layer, whatever its condition. The layer's dependencies come from a package index."""
    archives = []
    for logical_id, resource in template["Resources"].items():
        properties = resource.get("Properties", {})
        if "CodeUri" in properties:
            archives.append(Archive(logical_id, "CodeUri", _files_in(PROJECT / properties["CodeUri"])))
        elif "ContentUri" in properties:
            files = _files_in(Path(pinned_secrets.__file__).parent, prefix="python/pinned_secrets/")
            if with_dependencies:
                files |= _dependencies(PROJECT / properties["ContentUri"] / "requirements.txt", resource["Metadata"])
            archives.append(Archive(logical_id, "ContentUri", files))
    return archives


def _files_in(folder: Path, prefix: str = "") -> dict[str, bytes]:
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        prefix + path.as_posix(): (folder / path).read_bytes()
        for path in found
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }


def _dependencies(lock: Path, metadata: Mapping[str, str]) -> dict[str, bytes]:
    """The wheels are unpacked, since installing them would add files that name this machine."""
    files: dict[str, bytes] = {}
    with tempfile.TemporaryDirectory() as folder:
        _download(lock, folder, runtime=metadata["BuildMethod"], architecture=metadata["BuildArchitecture"])
        for path in sorted(Path(folder).glob("*.whl")):
            with zipfile.ZipFile(path) as wheel:
                names = (name for name in wheel.namelist() if not name.endswith("/") and ".data/scripts/" not in name)
                files |= {f"python/{name}": wheel.read(name) for name in names}
    return files


def _download(lock: Path, folder: str, *, runtime: str, architecture: str) -> None:
    """pip fetches for Lambda's Python and processor, with the user's own index, proxy and certificates."""
    command = [sys.executable, "-P", "-m", "pip", "download", "--quiet", "--no-input", "--disable-pip-version-check"]
    command += ["--no-deps", "--only-binary=:all:", f"--requirement={lock}", f"--dest={folder}", "--implementation=cp"]
    command += [f"--python-version={runtime.removeprefix('python')}", f"--platform={_PLATFORMS[architecture]}"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = "".join(f"\n  {line}" for line in done.stderr.strip().splitlines()[-4:])
        raise UsageError(
            f"pip couldn't download the layer's dependencies:{said}\n"
            "Give pip a package index (PIP_INDEX_URL), or a folder of wheels (PIP_NO_INDEX=1 and PIP_FIND_LINKS), "
            f"that has the versions in {lock}."
        )
