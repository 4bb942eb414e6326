# make bench [SIMPLEPERF=path] [SIMPLEPERF_ARM64=path] [TRACE_PROCESSOR=path] [BENCH='--runs 5 --seconds 60'].
# See docs/benchmarks.md.

BENCH_PROGRAMS := $(addprefix $(BUILD)/bench/,floor measure deep gate crowd gaps handover ticks allocations)

.PHONY: bench

$(BUILD)/bench/%: $(BUILD)/objects/tests/bench/%.o $(BUILD)/product.a
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_LDFLAGS) $^ $(DAEMON_LDLIBS) -o $@

$(addprefix $(BUILD)/bench/,deep crowd gaps handover ticks allocations): $(BUILD)/bench/%: tests/workloads/%.c tests/workloads/work.h | build-packages
	@mkdir -p $(@D)
	@$(CC) -O2 -pthread $< -o $@

bench: all device art build/traced/host/unpacked build/virtual-device/initrd-4k $(BENCH_PROGRAMS)
	@scripts/install-packages python3 chromium fonts-dejavu-core linux-perf python3-protobuf python3-zstandard protobuf-compiler \
		g++ clang nodejs node-typescript android-libutils-dev heaptrack adb iproute2
	@scripts/as-root env -u PERFD_SOCKET PYTHONPATH=tests PERFD_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 \
		$(PYTHON) -u -m bench.bench $(if $(SIMPLEPERF),--simpleperf '$(SIMPLEPERF)') \
		$(if $(SIMPLEPERF_ARM64),--simpleperf-arm64 '$(SIMPLEPERF_ARM64)') \
		$(if $(TRACE_PROCESSOR),--trace-processor '$(TRACE_PROCESSOR)') $(BENCH)
