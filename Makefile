# make            perfd and perfctl, in build/
# make demo       profile a real program and print its report
# make test       every test; SANITIZE=1 runs them under ASan and UBSan
# make fuzz       each fuzzer for 10 minutes
# make lint       formatters, linters and -Werror
# make bench      perfd beside its peers; SIMPLEPERF=path adds simpleperf
# make device     static perfd and perfctl for arm64, arm and x86_64, in build/ARCH/
# make hosts      perfctl for Windows and macOS, in build/windows/ and build/macos-ARCH/
# make virtual-device   boot the tests' arm64 device, with a shell from which to use it
# make art        a real ART for the tests: build/art/java FILE.java [ARG...]
# make long       the runs that are too long for CI: kills, a soak and the fuzzers
# make install    into PREFIX
# make dist       a Debian package, and archives for Linux, Windows and macOS, in build/dist/
#
# Each target installs the Debian packages that it needs and lacks. On a Mac, make builds only perfctl.

SYSTEM := $(if $(filter Darwin,$(shell uname -s)),macos,linux)
BUILD ?= build$(if $(SANITIZE),/sanitize)
OBJECTS := $(BUILD)/objects
GENERATED := build/generated
PREFIX ?= /usr/local
CFLAGS ?= $(if $(SANITIZE),-O1 -g1,-O2 -g)
PKG_CONFIG ?= pkg-config
PYTHON := /usr/bin/python3
MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc 2>/dev/null || sysctl -n hw.ncpu)
endif

BUILD_PACKAGES := gcc libc6-dev pkg-config protobuf-c-compiler libprotobuf-c-dev libevent-dev libcap-dev \
	libsqlite3-dev libelf-dev libdw-dev libzstd-dev zlib1g-dev libjansson-dev libiberty-dev liblzma-dev \
	libminizip-dev libtraceevent-dev
COMMON_LIBRARIES := libprotobuf-c libdw libelf libzstd liblzma minizip zlib
DAEMON_LIBRARIES := libevent_core sqlite3 libcap libtraceevent $(COMMON_LIBRARIES)
CLIENT_LIBRARIES := jansson sqlite3 $(COMMON_LIBRARIES)

# With clang and libFuzzer's counters, so that the sanitized tests and the fuzzers share their objects.
ifdef SANITIZE
CC := clang
SANITIZER_PACKAGES := clang libclang-rt-dev
SANITIZER_FLAGS := -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
	-Wno-missing-field-initializers
endif

# Not under the sanitizers, from which fortified calls hide. _FORTIFY_SOURCE needs the optimiser.
ifndef SANITIZE
HARDENING_CFLAGS = -fstack-protector-strong -fstack-clash-protection -Wformat-security \
	$(if $(filter -O0,$(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
HARDENING_LDFLAGS := -Wl,-z,relro,-z,now,-z,noexecstack
endif

# Expanded in recipes only, when the packages are there.
PROJECT_CPPFLAGS = -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -isystem $(GENERATED) \
	$(shell $(PKG_CONFIG) --cflags $(DAEMON_LIBRARIES) $(CLIENT_LIBRARIES)) $(CPPFLAGS)
PROJECT_CFLAGS = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror) -pthread \
	-ffunction-sections -fdata-sections $(HARDENING_CFLAGS) $(SANITIZER_FLAGS) $(CFLAGS)
PROJECT_LDFLAGS = -pthread -Wl,--gc-sections,--as-needed $(HARDENING_LDFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS)
DAEMON_LDLIBS = $(shell $(PKG_CONFIG) --libs $(DAEMON_LIBRARIES)) -lm $(LDLIBS)
CLIENT_LDLIBS = $(shell $(PKG_CONFIG) --libs $(CLIENT_LIBRARIES)) -liberty -lm $(LDLIBS)

sources_in = $(sort $(shell find $(1) -name '*.c'))
# The folders of client/os/ that are not for SYSTEM.
other_systems.linux := macos not_linux windows
other_systems.macos := linux windows
other_systems.windows := linux macos posix
client_sources_for = $(filter-out $(foreach other,$(other_systems.$(1)),client/os/$(other)/%),$(call sources_in,client))
CLIENT_SOURCES := $(call client_sources_for,$(SYSTEM))
protos_in = $(sort $(shell find $(1) -name '*.proto'))
objects_of = $(patsubst %.c,$(OBJECTS)/%.o,$(1))
generated_from = $(patsubst %.proto,$(GENERATED)/%.pb-c.c,$(1))

PUBLIC_PROTOS := $(wildcard proto/*.proto)
DAEMON_PROTOS := $(call protos_in,daemon)
COMMON_PROTOS := $(PUBLIC_PROTOS) $(call protos_in,common)
CLIENT_PROTOS := $(call protos_in,client)
GENERATED_SOURCES := $(call generated_from,$(COMMON_PROTOS) $(DAEMON_PROTOS) $(CLIENT_PROTOS))
COMMON_OBJECTS := $(call objects_of,$(call sources_in,common) $(call generated_from,$(COMMON_PROTOS)))
DAEMON_OBJECTS := $(call objects_of,$(call sources_in,daemon) $(call generated_from,$(DAEMON_PROTOS)))
PAGE_ASSETS := $(GENERATED)/page_assets.c
CLIENT_OBJECTS := $(call objects_of,$(CLIENT_SOURCES) $(PAGE_ASSETS) $(call generated_from,$(CLIENT_PROTOS)))

.PHONY: all generated build-packages install demo clean
.DELETE_ON_ERROR:
.SECONDARY:

all:

generated: $(GENERATED_SOURCES)

$(GENERATED)/%.pb-c.c: %.proto $(PUBLIC_PROTOS) | build-packages
	@mkdir -p $(GENERATED)
	@protoc-c -I. --c_out=$(GENERATED) $<

$(OBJECTS)/%.o: %.c $(GENERATED_SOURCES)
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(CC) $(PROJECT_CPPFLAGS) $(PROJECT_CFLAGS) -MMD -MP -c $< -o $@

clean:
	rm -rf build

ifeq ($(SYSTEM),linux)
include mk/linux.mk $(filter-out mk/linux.mk,$(sort $(wildcard mk/*.mk)))
else
include mk/page.mk mk/not_linux/client.mk
endif
-include $(shell find $(OBJECTS) -name '*.d' 2>/dev/null)
