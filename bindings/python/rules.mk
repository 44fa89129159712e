.PHONY: lint-python test-python

# It is a workspace of its own, and shares the folder of builds.
PYTHON_CRATE := --manifest-path bindings/python/Cargo.toml

lint: lint-python
lint-python: test-tools
	cargo fmt $(PYTHON_CRATE) --check
	cargo clippy $(PYTHON_CRATE) --locked -- -D warnings
	tools=$$(scripts/python-tools) && "$$tools/bin/ruff" check --no-cache --config bindings/python/pyproject.toml . && \
		"$$tools/bin/mypy" --cache-dir "$(CARGO_TARGET_DIR)/mypy" --config-file bindings/python/pyproject.toml \
		bindings/python/sateen bindings/python/benches frontends/*/benches/*.py examples/heat/heat.py

test-python: test-tools
	$(WITH_MPI) cargo build $(EVERYTHING) --lib --bins --examples
	bindings/python/tests/run "$(CARGO_TARGET_DIR)/debug/sateen" "$$(scripts/python-tools)" $(PYTHON_FROM)
