# What a plain `make` on a Mac builds with. Homebrew has neither elfutils nor libiberty for macOS, so those come
# from their makers' releases, of the versions that Debian has.

FORMULAS := pkgconf protobuf-c jansson zstd xz minizip sqlite
MODULES := libprotobuf-c jansson libzstd liblzma minizip sqlite3
LIBRARIES := build/libraries
RELEASES := build/releases

address.elfutils := https://sourceware.org/elfutils/ftp/0.188/elfutils-0.188.tar.bz2
sha256.elfutils := fb8b0e8d0802005b9a309c60c1d8de32dd2951b56f0c3a3cb56d21ce01595dff
address.libiberty := https://ftp.gnu.org/gnu/binutils/binutils-2.40.tar.xz
sha256.libiberty := 0f8a4c272d7f17f369ded10a4aca28b8e304828e95526da482b0ccc4dfc9d8e1

# Expanded in recipes only, when the formulas are there. Homebrew keeps its SQLite out of the usual path.
homebrew_config = PKG_CONFIG_PATH=$$(brew --prefix sqlite)/lib/pkgconfig $(PKG_CONFIG) $(1) $(MODULES)
HOMEBREW_CFLAGS = $(shell cat build/homebrew.cflags)
HOMEBREW_LIBS = $(shell $(call homebrew_config,--libs)) -lz

# minizip's own flags name the folder below the one that <minizip/unzip.h> needs.
build-packages:
	@command -v brew >/dev/null || { echo "On a Mac, perfctl's libraries come from Homebrew; install that first" >&2; exit 1; }
	@brew list $(FORMULAS) >/dev/null 2>&1 || brew install $(FORMULAS)
	@mkdir -p build
	@echo $$($(call homebrew_config,--cflags)) -I$$(brew --prefix minizip)/include >build/homebrew.cflags

$(RELEASES)/%/unpacked:
	@echo "  FETCH $*"
	@mkdir -p $(@D)
	@curl --fail --silent --show-error --location --output $(@D).tar $(address.$*)
	@echo '$(sha256.$*)  $(@D).tar' | shasum -a 256 --check --quiet
	@tar -xf $(@D).tar -C $(@D) --strip-components 1
	@rm $(@D).tar
	@touch $@

$(LIBRARIES)/libraries.a: $(RELEASES)/elfutils/unpacked $(RELEASES)/libiberty/unpacked \
		$(wildcard mk/libraries/Makefile mk/libraries/*/*) | build-packages
	@$(MAKE) -s -C mk/libraries SOURCES=$(abspath $(RELEASES)) OUT=$(abspath $(LIBRARIES)) HOST=macos PARTS='elfutils libiberty'
