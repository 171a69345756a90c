# Each target installs what it needs inside this folder. It takes Python 3.11+, Node 20+ and make.
PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
# The tests start many servers, and without bytecode each would compile the whole source again.
unexport PYTHONDONTWRITEBYTECODE
NODE_PACKAGES := clients/typescript clients/claude-code clients/vscode protocol/conformance
installed = $(addsuffix /node_modules/.installed,$(1))

.PHONY: demo test lint test-python test-node test-sweeps test-packages test-hosts test-gateway bench generate
.PHONY: test-postgres bench-postgres binary binary-packages test-binary test-adapters test-local picture

demo: .venv/.base
	"$(VENV)/bin/python" -m examples.demo

test: lint test-python test-node

lint: .venv/.dev
	"$(VENV)/bin/ruff" check .
	"$(VENV)/bin/ruff" format --check .
	"$(VENV)/bin/mypy"
	"$(VENV)/bin/lint-imports" --no-cache

test-python: .venv/.dev $(call installed,tests/node)
	"$(VENV)/bin/pytest" -n auto --dist worksteal -m "not sweep"

test-node: .venv/.base $(call installed,$(NODE_PACKAGES))
	set -e; for package in $(NODE_PACKAGES); do npm --prefix $$package test; done

# The further seeds, formats and rounds of tests that `make test` runs a few cases of.
test-sweeps: .venv/.dev $(call installed,tests/node)
	"$(VENV)/bin/pytest" -n auto --dist worksteal -m sweep

# The wheel, a git install and the npm tarball, each in an empty folder.
test-packages: .venv/.dev $(call installed,clients/typescript)
	"$(VENV)/bin/pytest" tests/packaging
	npm --prefix clients/typescript run test:package

# The Python adapters in their real frameworks, and the manual's examples. They run from the wheel, in a separate environment.
test-adapters: .venv/adapters/.installed
	.venv/adapters/bin/pip install --quiet --no-deps --force-reinstall .
	.venv/adapters/bin/mypy --config-file= --strict --cache-dir .venv/adapters/mypy clients/python/turnfold/adapters docs/examples
	.venv/adapters/bin/pytest tests/adapters

# The adapters inside the real pi, OpenCode and AI SDK, and the types of message that those hosts declare.
test-hosts: test-gateway .venv/.base $(call installed,clients/typescript)
	clients/typescript/test-hosts.sh
	"$(VENV)/bin/pytest" tests/host_setup tests/host_types

# The official SDKs and the real Codex, through the gateway.
test-gateway: .venv/.dev $(call installed,tests/gateway/codex)
	"$(VENV)/bin/pytest" tests/gateway
	"$(VENV)/bin/pytest" tests/gateway/codex

# Long sessions through the gateway, to the real llama.cpp and Ollama. The first run has micromamba fetch them into .venv.
test-local: .venv/.dev-local
	"$(VENV)/bin/pytest" tests/local

# The server in dist/turnfold, with no need for Python. EXTRAS=postgres,gateway adds those.
# It is built in an environment of its own, because PyInstaller bundles any optional import that it finds.
binary:
	$(PYTHON) -m venv --clear dist/.build
	dist/.build/bin/pip install --quiet --constraint constraints.txt "pyinstaller>=6.22,<7" ".$(if $(EXTRAS),[$(EXTRAS)])"
	dist/.build/bin/pyinstaller --log-level WARN --noconfirm --workpath dist/.build/work tooling/binary/turnfold.spec

# The npm tarball and the VS Code extension in dist/, each with that server inside.
binary-packages: binary $(call installed,clients/typescript clients/vscode)
	node tooling/binary/pack.mjs

test-binary: .venv/.dev binary-packages
	clients/typescript/node_modules/.bin/biome check --error-on-warnings --config-path clients/typescript tooling/binary
	"$(VENV)/bin/pytest" tooling/binary

# The PostgreSQL store, against a server that the tests start on loopback. If none is installed, micromamba fetches one.
# It also needs PgBouncer: `apt install pgbouncer`.
test-postgres: .venv/.dev
	"$(VENV)/bin/pytest" tests/postgres

bench-postgres: .venv/.dev
	"$(VENV)/bin/python" -m bench.stores

# LOGS="a.jsonl b.jsonl" measures your own logs in place of generated ones.
bench: .venv/.bench $(call installed,clients/typescript tests/node)
	npm --prefix clients/typescript run build
	"$(VENV)/bin/python" -m bench $(LOGS)

# Run it after any change to the types in protocol/, or to what the server answers in the manual's examples.
generate: .venv/.base $(call installed,clients/typescript)
	"$(VENV)/bin/python" -m docgen
	npm --prefix clients/typescript run generate

# The README's picture of the `simulate` page. It needs Chromium.
picture: .venv/.base
	"$(VENV)/bin/python" -m docgen.picture

.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev .venv/.dev-local .venv/.bench: .venv/.%: .venv/.base
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@

.venv/adapters/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv/adapters
	.venv/adapters/bin/pip install --quiet --constraint constraints.txt ".[dev-adapters]"
	touch $@

%/node_modules/.installed: %/package.json
	cd $* && npm install --no-package-lock --no-audit --no-fund
	touch $@
