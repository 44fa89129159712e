.PHONY: petsc test-petsc

# `make petsc` notes its PETSc here, and from then on `make install` includes the plug-in for that one.
PETSC_NOTE = $(CARGO_TARGET_DIR)/release/libsateen_petsc.note
PETSC_GIVEN = $(findstring command line,$(origin PETSC_DIR))
install: export PETSC ?= $(if $(PETSC_GIVEN)$(shell ls "$(PETSC_NOTE)" 2>/dev/null),yes,no)
install: export NOTED_PETSC = $(if $(PETSC_GIVEN),,$(PETSC_NOTE))

petsc:
	@. frontends/petsc/petsc.sh
	cargo build --locked --release
	frontends/petsc/build "$(CARGO_TARGET_DIR)/release/libsateen.a" "$(CARGO_TARGET_DIR)/release"
	@printf '%s\n' "$${PETSC_DIR:-}" "$${PETSC_ARCH:-}" "$${MPICC:-}" >"$(PETSC_NOTE)"

test-petsc: test-tools
	@scripts/install-packages petsc
	$(WITH_MPI) cargo build $(EVERYTHING) --lib --bins --examples
	$(WITH_MPI) frontends/petsc/tests/run "$(CARGO_TARGET_DIR)/debug/libsateen.a"
