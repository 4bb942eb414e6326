# A running ART for the tests, from Debian alone: build/art/java FILE.java [ARG...]. Debian 11 is the one release with
# both the runtime and the source of its class library. tests/art/Makefile builds what Debian leaves out.

ART := build/art
ART_PACKAGES := clang lld g++ binutils dpkg-dev python3 default-jdk-headless libasm-java liblzma-dev libexpat1-dev \
	zlib1g-dev libcap-dev
ART_LIBRARIES := backtrace base boringssl cutils log nativebridge nativehelper nativeloader unwind utils ziparchive
ART_PARTS := android-libart $(foreach name,$(ART_LIBRARIES),android-lib$(name) android-lib$(name)-dev) \
	android-platform-system-core-headers p7zip-full dalvik-exchange libicu67 libicu-dev libicu4j-java libbcprov-java

.PHONY: art art-packages

art-packages:
	@scripts/install-packages $(ART_PACKAGES)

$(ART)/debian/unpacked: mk/art.mk
	@echo "  FETCH ART"
	@scripts/unpack-packages --release bullseye --alone $(DOWNLOADS) amd64 $(@D) $(ART_PARTS)
	@touch $@

$(ART)/source/unpacked: tests/art/adapt-sources | art-packages
	@echo "  FETCH ART's sources"
	@scripts/unpack-packages --release bullseye --source $(DOWNLOADS) amd64 $(@D) android-platform-art android-platform-libcore
	@tests/art/adapt-sources $(@D)
	@touch $@

art: $(ART)/debian/unpacked $(ART)/source/unpacked art-packages
	@$(MAKE) -f tests/art/Makefile OUT=$(ART)
