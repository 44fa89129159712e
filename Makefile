PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
DESTDIR ?=
# The Cargo profile of `make install` and `make gpu-tests`.
PROFILE ?= release

export CARGO_TARGET_DIR ?= $(CURDIR)/target

# `make armci` notes its MPI here, and from then on `make install` includes libarmci for that MPI.
ARMCI_NOTE = $(CARGO_TARGET_DIR)/release/libarmci.mpicc
NOTED_MPICC = $(shell cat "$(ARMCI_NOTE)" 2>/dev/null)
ARMCI ?= $(if $(NOTED_MPICC),yes,no)

# The selection of the tests too, so that the steps share their builds.
EVERYTHING := --locked --workspace --all-features
# The tests want Open MPI, whichever MPI is the default. It is looked up late, once it is installed.
WITH_MPI = MPICC="$${MPICC:-$$(command -v mpicc.openmpi || echo mpicc)}"
RUN_TESTS = $(WITH_MPI) scripts/run-tests --all-features
# Parts of the names of the tests that `make test` leaves to further targets.
SLURM_TESTS := slurm srun
GLOBAL_ARRAYS_TESTS := global_arrays

.PHONY: armci armci-figures gpu-tests test-global-arrays test-gpu test-rdma test-slurm check-arm soak
.PHONY: build demo dist figures test lint test-install test-packaging install test-tools
.NOTPARALLEL:

build:
	cargo build --locked --release

# With the command, so that it shares the dependencies of `make build`.
armci:
	cargo build --locked --release --package sateen-cli --package sateen-armci
	frontends/armci/link "$(CARGO_TARGET_DIR)/release/libsateen_armci.a" "$(CARGO_TARGET_DIR)/release"
	@echo "$${MPICC:-mpicc}" >"$(ARMCI_NOTE)"

# Global Arrays over libarmci and over ARMCI-MPI.
armci-figures:
	@scripts/install-packages build global-arrays
	@cargo build --locked --release --package sateen-cli --package sateen-armci
	@frontends/armci/benches/run "$(CARGO_TARGET_DIR)/release/libsateen_armci.a"

demo:
	@scripts/install-packages build
	cargo build --locked --release --lib --bins --example overlap --example transpose
	@scripts/demo

dist:
	@scripts/dist "$(CARGO_TARGET_DIR)/dist"

# The tables and the plot of docs/performance.md.
figures:
	@scripts/install-packages build figures
	@cargo build --locked --release --lib --bins
	@cargo bench --locked --bench peers
	cp "$(CARGO_TARGET_DIR)/figures/bandwidth.svg" docs/
	@benches/calls/run

test: test-tools
	$(RUN_TESTS) -- $(addprefix --skip ,$(SLURM_TESTS) $(GLOBAL_ARRAYS_TESTS))

lint: test-tools
	cargo fmt --all --check
	grep -rlE '^#!.*(/| )(ba)?sh$$' --exclude-dir=target --exclude-dir=vendor --exclude-dir=.git . | xargs shellcheck --external-sources --check-sourced
	shellcheck frontends/*/install bindings/*/install
	$(WITH_MPI) cargo clippy $(EVERYTHING) --all-targets -- -D warnings
	$(WITH_MPI) RUSTDOCFLAGS="-D warnings" cargo doc $(EVERYTHING) --no-deps

test-slurm: test-tools
	@scripts/install-packages slurm
	TEST_STRICT=1 $(RUN_TESTS) --tests -- $(SLURM_TESTS)

test-global-arrays: test-tools
	@scripts/install-packages global-arrays
	TEST_STRICT=1 $(RUN_TESTS) --tests -- $(GLOBAL_ARRAYS_TESTS)

test-install: test-tools
	tests/install/dependencies
	tests/install/packages
	tests/install/from-c

test-packaging: test-tools
	tests/install/from-cargo
	tests/install/from-archive
	$(MAKE) test-python PYTHON_FROM=git

# On the real verbs provider, in an emulated guest.
test-rdma: test-tools
	@scripts/install-packages global-arrays rdma
	$(WITH_MPI) tests/rdma/run suite

check-arm:
	@scripts/install-packages build arm
	scripts/arm check neon

# The long checks of docs/reliability.md. Every step runs, and each ends within SOAK_LIMIT seconds.
FUZZ_SECONDS ?= 600
SOAK_LIMIT ?= 3600
soak: test-tools
	@scripts/install-packages slurm global-arrays rdma arm soak
	@failed=; \
	for step in "scripts/run-tests --release --tests -- soak_ --ignored --test-threads 1" \
		"tests/rdma/run two-guests libfabric-2 outage endings" "scripts/arm datatype job" \
		scripts/test-fabrics scripts/valgrind "scripts/sanitize address" "scripts/sanitize thread" \
		"scripts/fuzz $(FUZZ_SECONDS)"; do \
		echo "== $$step"; \
		$(WITH_MPI) timeout --foreground $(SOAK_LIMIT) $$step || failed="$$failed; $$step"; \
	done; \
	[ -z "$$failed" ] || { echo "Failed$$failed" >&2; exit 1; }

# The device tests and the benchmark, in a folder that can be copied to a machine with a GPU.
gpu-tests:
	@scripts/install-packages build
	tests/gpu/bundle "$(CARGO_TARGET_DIR)/gpu-tests" "$(PROFILE)"

# GPU_TESTS names such a folder that was built elsewhere.
test-gpu: $(if $(GPU_TESTS),,gpu-tests)
	"$(or $(GPU_TESTS),$(CARGO_TARGET_DIR)/gpu-tests)/run"

test-tools:
	@scripts/install-packages build test

install:
	MPICC="$${MPICC:-$(NOTED_MPICC)}" scripts/install "$(PREFIX)" "$(LIBDIR)" "$(DESTDIR)" "$(PROFILE)" "$(ARMCI)"

# A front end or binding keeps its own targets beside its code.
include $(wildcard frontends/*/rules.mk bindings/*/rules.mk)
