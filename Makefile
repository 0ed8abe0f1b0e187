PYTHON ?= python3
DEV := .venv/dev/bin

# `sam build` and the packaging tests need the Lambda runtime's own Python. Without it, those tests skip.
export PYTHON313 ?= $(shell for python in python3.13 $$(pyenv root 2>/dev/null)/versions/3.13*/bin/python3.13; do \
	$$python -c 'import sys; print(sys.executable)' 2>/dev/null && break; done)
LAMBDA_TOOLS := $(if $(PYTHON313),.venv/sam/ready .venv/runtime/ready)
# The tests' IAM evaluator needs Node. Without it, they run unenforced and say so.
EVALUATOR := $(if $(shell command -v npm),.venv/iam/ready)

.PHONY: demo setup test quick lint bench live-test lock

demo: .venv/demo/ready
	@.venv/demo/bin/pinned-secrets demo

setup: .venv/dev/ready .venv/demo/ready .venv/aws/ready $(LAMBDA_TOOLS) $(EVALUATOR)

test: setup
	$(DEV)/pytest -n auto --dist loadfile $(ARGS)

# About a minute: the pure code, and the main path of each feature on moto.
quick: .venv/dev/ready $(EVALUATOR)
	$(DEV)/pytest -n auto -k 'not public_templates and not equivalence' $(ARGS) tests/macro tests/access/test_judge.py \
		tests/test_docs.py tests/test_imports.py tests/resource/test_deploy.py tests/resource/test_right_value.py \
		tests/secure_string/test_life_cycle.py tests/repin/test_command.py tests/auto/test_pass.py \
		tests/fleet/test_awkward_accounts.py tests/tools/test_check.py tests/tools/test_rollback.py

lint: .venv/dev/ready
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy

bench: .venv/dev/ready $(LAMBDA_TOOLS)
	$(DEV)/python -m benchmarks $(ARGS)

live-test: .venv/dev/ready
	$(DEV)/python -m tests.live --account "$(ACCOUNT)" $(ARGS)

COMPILE := $(DEV)/uv pip compile --quiet --universal --no-header --no-annotate --python-version
lock: .venv/dev/ready
	$(COMPILE) 3.13 --group layer -o layers/core/requirements.txt
	$(COMPILE) 3.13 --group runtime -o requirements/runtime.txt
	$(COMPILE) 3.11 --group sam -o requirements/sam.txt
	$(COMPILE) 3.11 --group aws -o requirements/aws.txt
	$(COMPILE) 3.11 --group cdk -o requirements/cdk.txt
	$(COMPILE) 3.11 pyproject.toml --group dev -o requirements/dev.txt
	$(COMPILE) 3.11 pyproject.toml --extra demo -o requirements/demo.txt
	cd tests/support/iam && npm install --package-lock-only --omit-lockfile-registry-resolved --no-audit --no-fund

.venv/iam/ready: tests/support/iam/package.json tests/support/iam/package-lock.json
	@echo "Setting up .venv/iam from tests/support/iam/package-lock.json"
	@mkdir -p .venv/iam && cp $^ .venv/iam
	@cd .venv/iam && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@

# One environment for each lock file: ministack, SAM CLI, the AWS CLI and the layer each pin a boto3 of their own.
.venv/runtime/ready: override PYTHON = $(PYTHON313)
.venv/dev/ready .venv/demo/ready: PROJECT = --editable .
.venv/%/ready: requirements/%.txt pyproject.toml
	@echo "Setting up .venv/$* from $<"
	@$(PYTHON) -m venv --clear .venv/$*
	@.venv/$*/bin/pip install --quiet --disable-pip-version-check --no-deps --requirement $< $(PROJECT)
	@touch $@

include tests/cdk-and-terraform.mk
