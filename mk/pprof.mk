# Google's pprof, which the tests read an export with. Debian has it only inside Go, of which it needs nothing.

PPROF_STAMP := build/pprof/unpacked

$(PPROF_STAMP):
	@echo "  FETCH pprof"
	@scripts/unpack-packages --alone --only '/pkg/tool/[^/]*/pprof$$' $(DOWNLOADS) \
		"$$(dpkg --print-architecture)" $(@D) golang-1.19-go
	@touch $@

test-programs: $(PPROF_STAMP)
