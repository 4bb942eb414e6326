# Unit tests are cmocka programs, one for each tests/unit/test_*.c. pytest runs them with everything else, so
# that one line counts all tests. TESTS passes arguments to pytest: make test TESTS='-k signal'.
# TEST_CACHE names a folder in which pytest remembers failures.

TEST_PACKAGES += g++ lld libcmocka-dev python3-pytest python3-pytest-xdist python3-protobuf protobuf-compiler \
	linux-perf zstd binutils util-linux mount libcap2-bin python3-zstandard dmtracedump strace android-libutils-dev
# ART's real descriptors and call-frame tables, and the names in a dex file.
TEST_PACKAGES += heaptrack
TEST_PACKAGES += android-libart dexdump
# Stacks that are not plain C's. gcc-multilib would conflict with the cross compilers.
TEST_PACKAGES += golang-go libboost-context1.74.0 libc6-dev-i386 lib32gcc-12-dev
# A server of debug files, and its client.
TEST_PACKAGES += debuginfod
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(call objects_of,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))
TESTS ?= tests

.PHONY: test test-programs host-test-programs test-packages

test-packages:
	@scripts/install-packages $(TEST_PACKAGES)

$(call objects_of,$(wildcard tests/unit/*.c)): | test-packages

$(BUILD)/product.a: $(filter-out %/main.o,$(DAEMON_OBJECTS) $(CLIENT_OBJECTS)) $(COMMON_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

# The product's names are hidden, or cmocka would call its print_error for its own.
$(BUILD)/unit/%: $(BUILD)/objects/tests/unit/%.o $(UNIT_SUPPORT) $(BUILD)/product.a
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_LDFLAGS) $^ -Wl,--exclude-libs,product.a -lcmocka $(DAEMON_LDLIBS) $(CLIENT_LDLIBS) -o $@

# Perfetto's own service. Only Debian unstable has it, so it comes with that release's libraries. That changes
# daily, so on a day when it cannot be had, its tests are skipped.
build/traced/%/unpacked:
	@echo "  FETCH perfetto for $*"
	-@scripts/unpack-packages --release sid $(DOWNLOADS) "$(subst host,$$(dpkg --print-architecture),$*)" $(@D) perfetto && touch $@

host-test-programs: all $(UNIT_TESTS) test-packages build/traced/host/unpacked $(if $(filter x86_64,$(shell uname -m)),art)

test-programs: host-test-programs build/traced/arm64/unpacked

# As root: the tests sample the kernel, mount file systems and take on other users' ids.
test: test-programs
	scripts/as-root env PERFD_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 \
		$(PYTHON) -m pytest -n 2 --dist loadgroup $(if $(TEST_CACHE),-o cache_dir=$(TEST_CACHE),-p no:cacheprovider) $(TESTS)
