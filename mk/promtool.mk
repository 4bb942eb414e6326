# Prometheus's own checker of metrics. Debian has it only in the server's package, which would start a server.

PROMTOOL_STAMP := build/promtool/unpacked

$(PROMTOOL_STAMP):
	@echo "  FETCH promtool"
	@scripts/unpack-packages --alone --only '/bin/promtool$$' $(DOWNLOADS) \
		"$$(dpkg --print-architecture)" $(@D) prometheus
	@touch $@

test-programs: $(PROMTOOL_STAMP)
