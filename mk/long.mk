# The runs that are too long for CI: every tests/long/test_*.py, one at a time. LONG passes arguments to pytest:
# make long LONG='-k soak'. What such a test needs built is a prerequisite of long-programs.

LONG ?=

.PHONY: long long-programs

long-programs: host-test-programs

long: long-programs
	scripts/as-root env PERFD_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 \
		$(PYTHON) -m pytest -p no:cacheprovider -s -v tests/long $(LONG)
