# The runs that are too long for CI: every tests/long/test_*.py, one at a time. LONG passes arguments to pytest:
# make long LONG='-k soak'. What such a test needs built is a prerequisite of long-programs.

LONG ?=

.PHONY: long long-programs

long-programs: host-test-programs

long: long-programs
	scripts/as-root env PERFD_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 \
		$(PYTHON) -m pytest -s -v tests/long $(LONG)

# Perfetto's own recorder. Only Debian unstable has it, so it comes with that release's libraries.
TRACED_STAMP := build/traced/unpacked

$(TRACED_STAMP):
	@echo "  FETCH perfetto"
	@scripts/unpack-packages --sid $(DOWNLOADS) "$$(dpkg --print-architecture)" $(@D) perfetto
	@touch $@

long-programs: $(TRACED_STAMP)
