# perfctl for Windows and macOS, cross-built with zig. See docs/contributing.md.

include mk/libraries/packages.mk

HOSTS := windows macos-arm64 macos-x86_64
HOST_CFLAGS ?= -O2 -g0 -UNDEBUG
ZIG_VERSION := 0.15.2
ZIG ?= $(abspath build/zig/bin/zig)
HOST_SOURCES := build/hosts/sources
HOST_SOURCES_STAMP := $(HOST_SOURCES)/$(call stamp_for,$(HOST_SOURCE_PACKAGES))

zig_target.windows := x86_64-windows-gnu
zig_target.macos-arm64 := aarch64-macos.11.0
zig_target.macos-x86_64 := x86_64-macos.11.0
system_of = $(firstword $(subst -, ,$(1)))
zig_cc = $(ZIG) cc -target $(zig_target.$(1))

libraries_make = $(MAKE) -s -C mk/libraries SOURCES=$(abspath $(HOST_SOURCES)) OUT=$(abspath build/hosts/$(1)) \
	HOST=$(call system_of,$(1)) CC='$(call zig_cc,$(1))' AR='$(ZIG) ar'
host_make = $(MAKE) -s SYSTEM=$(call system_of,$(1)) BUILD=build/$(1) LIBRARIES=build/hosts/$(1) SANITIZE= \
	CC='$(call zig_cc,$(1))' CFLAGS='$(HOST_CFLAGS)' CPPFLAGS= LDFLAGS=-s

.PHONY: hosts $(HOSTS:%=host-%) $(HOSTS:%=host-headers-%) lint-windows lint-macos-arm64

hosts: $(HOSTS:%=host-%)

# Installs package $(1) in folder $(2).
from_conda_forge = echo "  FETCH $(1)"; \
	command -v micromamba >/dev/null || { echo "$(1) comes from conda-forge; install micromamba first" >&2; exit 1; }; \
	said=$$(micromamba create -y -p $(abspath $(2)) -c conda-forge $(1) 2>&1) || { echo "$$said" >&2; exit 1; }

$(abspath build/zig/bin/zig):
	@$(call from_conda_forge,zig=$(ZIG_VERSION),build/zig)

$(HOST_SOURCES_STAMP):
	@scripts/install-packages $(HOST_BUILD_PACKAGES)
	@echo "  FETCH sources of perfctl's libraries"
	@scripts/unpack-packages --source $(DOWNLOADS) amd64 $(@D) $(HOST_SOURCE_PACKAGES)
	@touch $@

$(HOSTS:%=host-headers-%): host-headers-%: $(ZIG) $(HOST_SOURCES_STAMP)
	@+$(call libraries_make,$*) headers

$(HOSTS:%=host-%): host-%: generated host-headers-%
	@+$(call libraries_make,$*)
	@+$(call host_make,$*)

lint: lint-windows lint-macos-arm64

# zig cannot check syntax alone, so Debian's clang does that, with zig's copy of each system's headers.
zig_headers = $(shell $(ZIG) env | sed -n 's/.*lib_dir.* "\(.*\)",/\1/p')/libc/include
clang_target.windows = --target=x86_64-windows-gnu -D__MSVCRT_VERSION__=0xe00 -nostdlibinc \
	-isystem $(zig_headers)/any-windows-any
clang_target.macos-arm64 = --target=arm64-apple-macos11 -nostdlibinc -isystem $(zig_headers)/any-macos-any
LINT_PACKAGES += clang

lint-windows lint-macos-arm64: lint-%: generated host-headers-% lint-packages
	@+$(call host_make,$*) CLANG_TARGET='$(clang_target.$*)' lint-client

# For the long tests, which run perfctl.exe under wine, and its completion in PowerShell.
build/wine/system.reg:
	@scripts/install-packages wine wine64
	@echo "  WINE  $(@D)"
	@scripts/as-root env WINEPREFIX=$(abspath $(@D)) WINEDEBUG=-all \
		sh -c 'wineboot --init && wineserver --wait' >/dev/null 2>&1

build/powershell/bin/pwsh:
	@$(call from_conda_forge,powershell,build/powershell)

long-programs: hosts build/wine/system.reg build/powershell/bin/pwsh
