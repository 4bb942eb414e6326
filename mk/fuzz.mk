# make fuzz [FUZZERS='elf java'] [FUZZ_SECONDS=600] [FUZZ_JOBS=N]. See docs/contributing.md.

ALL_FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZERS ?= $(ALL_FUZZERS)
FUZZ_SECONDS ?= 600
FUZZ_JOBS ?= $(shell nproc)

.PHONY: fuzz fuzzers

ifdef SANITIZE
FUZZ_SUPPORT := $(filter-out tests/fuzz/fuzz_%,$(wildcard tests/fuzz/*.c))
wrapped_in = $(shell sed -n 's/^WRAP(\(.*\));$$/-Wl,--wrap=\1/p' $(1))

$(BUILD)/fuzz/%: $(call objects_of,tests/fuzz/fuzz_%.c $(FUZZ_SUPPORT)) $(BUILD)/product.a | test-packages
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_LDFLAGS) -fsanitize=fuzzer -fuse-ld=lld $(call wrapped_in,tests/fuzz/fuzz_$*.c $(FUZZ_SUPPORT)) \
		$^ $(DAEMON_LDLIBS) $(CLIENT_LDLIBS) -o $@

fuzzers: all $(FUZZERS:%=$(BUILD)/fuzz/%)

host-test-programs: fuzzers

# llvm has the symbolizer, which names the frames of a finding.
fuzz: fuzzers
	@scripts/install-packages llvm
	@PYTHONPATH=tests PERFD_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 \
		$(PYTHON) -u -m fuzz.runner --seconds $(FUZZ_SECONDS) --jobs $(FUZZ_JOBS) $(FUZZERS)
else
fuzz: generated
	@$(MAKE) -s SANITIZE=1 fuzz
endif

long: $(if $(LONG),,fuzz)
