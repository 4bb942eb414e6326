# make bench [SIMPLEPERF=path] [BENCH='--runs 5 --seconds 60']. See docs/benchmarks.md.

BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,floor measure deep gate)

.PHONY: bench

$(BUILD)/bench/%: $(BUILD)/objects/tests/bench/%.o $(BUILD)/product.a
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_LDFLAGS) $^ $(DAEMON_LDLIBS) -o $@

$(BUILD)/bench/deep: tests/workloads/deep.c tests/workloads/work.h | build-packages
	@mkdir -p $(@D)
	@$(CC) -O2 $< -o $@

bench: all $(BENCH_PROGRAMS)
	@scripts/install-packages python3 chromium fonts-dejavu-core linux-perf python3-protobuf python3-zstandard protobuf-compiler \
		g++ android-libutils-dev
	@scripts/as-root env -u PERFD_SOCKET PYTHONPATH=tests PERFD_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 \
		$(PYTHON) -u -m bench.bench $(if $(SIMPLEPERF),--simpleperf '$(SIMPLEPERF)') $(BENCH)
