# The ways to run perfd as a service: docs/android.md and docs/installing.md.

TEST_PACKAGES += m4 checkpolicy systemd
UNIT_DIR ?= $(PREFIX)/lib/systemd/system

.PHONY: aosp install-units

install: install-units

install-units:
	install -D -m 644 -t $(DESTDIR)$(UNIT_DIR) init/perfd.service init/perfd.socket
	sed -i 's|^ExecStart=/usr/local/|ExecStart=$(PREFIX)/|' $(DESTDIR)$(UNIT_DIR)/perfd.service

# One folder to copy into an AOSP tree, because Soong takes a prebuilt only from below its Android.bp.
aosp: device
	rm -rf build/aosp
	install -D -m 644 -t build/aosp init/Android.bp init/*.mk init/*.rc
	cp -R sepolicy/. build/aosp/sepolicy
	for abi in arm64 arm x86_64; do \
		install -D -t build/aosp/$$abi build/$$abi/perfd build/$$abi/perfctl || exit; \
	done
