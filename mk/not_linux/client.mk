# perfctl alone, for SYSTEM=windows or macos. mk/hosts.mk runs this with a cross compiler, and LIBRARIES naming
# what mk/libraries has built. A Mac has GNU make 3.81, so this keeps to that.

ifndef LIBRARIES
include mk/not_linux/homebrew.mk
endif

PROGRAM := $(BUILD)/perfctl$(if $(filter windows,$(SYSTEM)),.exe)

# Files of common/ that only perfd can use, or that client/os/windows replaces.
left_out.macos := trusted_socket
left_out.windows := trusted_socket address cpu_alarm io program
SOURCES := $(CLIENT_SOURCES) $(filter-out $(left_out.$(SYSTEM):%=common/base/%.c),$(call sources_in,common))
ALL_OBJECTS := $(call objects_of,$(SOURCES) $(PAGE_ASSETS) $(call generated_from,$(COMMON_PROTOS) $(CLIENT_PROTOS)))

# The layout of bit-fields is that of the files that perfctl reads, and the stack is as large as on Linux.
cflags.windows := -Iclient/os/windows/include -mno-ms-bitfields -D_WIN32_WINNT=0x0a00
ldflags.windows := -Wl,--gc-sections,--stack,8388608 -lws2_32 -lbcrypt -ladvapi32 -lshell32 -lole32
ldflags.macos := -Wl,-dead_strip

PROJECT_CPPFLAGS = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -isystem $(GENERATED) \
	-isystem $(LIBRARIES)/include -include client/os/$(SYSTEM)/prelude.h $(cflags.$(SYSTEM)) $(HOMEBREW_CFLAGS) $(CPPFLAGS)
# clang takes a struct that ends in zeroes for a mistake.
PROJECT_CFLAGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror) -ffunction-sections -fdata-sections -fstack-protector-strong $(CFLAGS)

all: $(PROGRAM)

$(ALL_OBJECTS): | $(LIBRARIES)/libraries.a

$(PROGRAM): $(ALL_OBJECTS) $(LIBRARIES)/libraries.a
	@echo "  LINK  $@"
	@$(CC) $^ $(ldflags.$(SYSTEM)) $(HOMEBREW_LIBS) $(LDFLAGS) -o $@

install: all
	install -d $(DESTDIR)$(PREFIX)/bin
	install $(PROGRAM) $(DESTDIR)$(PREFIX)/bin

OWN_SOURCES := $(filter client/os/$(SYSTEM)/% client/os/not_linux/%,$(SOURCES))

.PHONY: lint-client

lint-client: generated
	@clang $(CLANG_TARGET) $(PROJECT_CPPFLAGS) $(PROJECT_CFLAGS) -Werror -fsyntax-only $(SOURCES)
	@output=$$(clang-tidy --quiet $(OWN_SOURCES) -- $(CLANG_TARGET) $(PROJECT_CPPFLAGS) 2>&1) || \
		{ echo "$$output" | grep -v ' generated\.$$'; exit 1; }
