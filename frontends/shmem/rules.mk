.PHONY: test-shmem4py

test-shmem4py: test-tools
	$(MAKE) install PROFILE=dev ARMCI=no PETSC=no DESTDIR= PREFIX="$(CARGO_TARGET_DIR)/shmem4py" LIBDIR="$(CARGO_TARGET_DIR)/shmem4py/lib" >/dev/null
	frontends/shmem/tests/shmem4py "$(CARGO_TARGET_DIR)/shmem4py" "$$(scripts/python-tools)"
