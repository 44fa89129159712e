# make -C transport/tests/strict-fabric OUT=/path/libstrict-fabric.so
# Then run anything with SATEEN_LIBFABRIC=/path/libstrict-fabric.so. A relative OUT starts here.

OUT ?= ../../../target/libstrict-fabric.so
CFLAGS ?= -O1 -g
CHECKED = -std=gnu11 -Wall -Wextra -Werror $(addprefix -I,$(LIBFABRIC_INCLUDE_DIR))
SOURCES = strict_fabric.c cache.c regions.c transfers.c

# Tests build at the same time, so none may see a file that is half written.
$(OUT): $(SOURCES) strict_fabric.h symbols.map Makefile
	$(CC) $(CHECKED) $(CFLAGS) -shared -fPIC -Wl,--version-script=symbols.map,-Bsymbolic \
		$(SOURCES) -ldl -o "$@.$$$$" && mv "$@.$$$$" "$@"

# A program that breaks each rule on request, to show that the layer notices.
$(OUT).mistakes: mistakes.c $(OUT)
	$(CC) $(CHECKED) $(CFLAGS) mistakes.c "$(abspath $(OUT))" -o "$@"
