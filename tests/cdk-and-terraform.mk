# What `make lint` and `make test` add for the CDK library and the Terraform module.
# Without Node or micromamba, nothing is set up, and the tests that need them skip.

LIBRARY := tools/cdk
export JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION := 1

.PHONY: cdk lint-cdk lint-terraform

ifneq ($(shell command -v npm),)
setup: .venv/cdk/ready .venv/cdk-typescript/ready
lint: lint-cdk
endif

ifneq ($(shell command -v micromamba),)
setup: .venv/terraform/ready
lint: lint-terraform
endif

cdk: $(LIBRARY)/dist/ready

# Building the library runs its compiler, with warnings as errors.
lint-cdk: cdk
	cd $(LIBRARY) && npm run --silent lint

lint-terraform: .venv/terraform/ready
	CHECKPOINT_DISABLE=1 TF_CLI_CONFIG_FILE=/dev/null \
		.venv/terraform/bin/terraform fmt -check -diff -recursive examples/terraform tests/terraform

$(LIBRARY)/node_modules/ready: $(LIBRARY)/package.json $(LIBRARY)/package-lock.json
	cd $(LIBRARY) && npm ci --no-audit --no-fund --loglevel error
	@touch $@

$(LIBRARY)/dist/ready: $(LIBRARY)/node_modules/ready $(wildcard $(LIBRARY)/src/*.ts)
	rm -rf $(@D) $(LIBRARY)/lib && mkdir $(@D)
	cd $(LIBRARY) && npm pack --loglevel error --pack-destination dist && npm run --silent python
	@touch $@

# Two users' projects. They have the newest CDK, and the library is built against the oldest that it supports.
.venv/cdk/ready: PROJECT = $(LIBRARY)/dist/python
.venv/cdk/ready: $(LIBRARY)/dist/ready

.venv/cdk-typescript/ready: $(LIBRARY)/dist/ready $(wildcard tests/cdk/typescript/package*.json)
	mkdir -p $(@D) && cp tests/cdk/typescript/package*.json $(@D)
	cd $(@D) && npm ci --no-audit --no-fund --loglevel error
	cd $(@D) && npm install --no-save --no-audit --no-fund --loglevel error $(CURDIR)/$(LIBRARY)/dist/*.tgz
	@touch $@

.venv/terraform/ready: tests/terraform/conda.txt
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge --file $<
	@touch $@
