"""The commands of docs/getting-started.md, run by a shell, with the output that the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from pinned_secrets._internal.aws import ecs, ssm
from tests.support import ROOT, tool
from tests.support.docs import page
from tests.support.installing import password

# The real AWS CLI, which would otherwise wait 30 seconds between two looks at a stack.
IMPATIENT_AWS = """#!{python}
import sys, time
sleep, time.sleep = time.sleep, lambda seconds: sleep(min(seconds, 0.3))
from awscli.clidriver import main
sys.exit(main())
"""
PASSWORD_AFTER = {
    "aws cloudformation deploy": "spring",
    "pinned-secrets repin": "summer",
    "pinned-secrets rollback": "spring",
}
DONE = "<done>"


def steps():
    """Each command, and what it prints."""
    for block in re.findall(r"```console\n(.*?)```", page("getting-started"), re.DOTALL):
        yield from re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def run(shell, command):
    print(f"{{ {command}\n}} 2>&1 </dev/null; echo '{DONE}'$?", file=shell.stdin, flush=True)
    printed = ""
    for line in shell.stdout:
        if line.startswith(DONE):
            return printed, int(line.removeprefix(DONE))
        printed += line
    raise EOFError(command)


def test_each_command_prints_what_the_page_shows(aws, tmp_path):
    (tmp_path / "aws").write_text(IMPATIENT_AWS.format(python=tool("aws", "python")))
    (tmp_path / "aws").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    checked = []

    with subprocess.Popen(["bash"], cwd=ROOT, env={**os.environ, "PATH": path}, **pipes) as shell:
        for command, shown in steps():
            printed, status = run(shell, command)

            assert status == 0, f"{command}\n{printed}"
            assert re.fullmatch(re.escape(shown).replace(r"\.\.\.", ".*"), printed, re.DOTALL), f"{command}\n{printed}"
            for start in filter(command.startswith, PASSWORD_AFTER):
                (service,) = ecs.services(aws, "shop", ["web"])
                checked.append(password(aws, service.revision))
                assert checked[-1] == PASSWORD_AFTER[start]

    assert checked == list(PASSWORD_AFTER.values())
    assert ecs.list_revisions(aws) == list(ssm.times(aws, "/")) == []
