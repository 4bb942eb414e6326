# Static programs for devices, and the virtual device that tests them. See docs/contributing.md.

DEVICE_ARCHES := arm64 arm x86_64
DEVICE_CFLAGS ?= -O2 -g1
DOWNLOADS ?= build/downloads

debian_arch.arm64 := arm64
debian_arch.arm := armhf
debian_arch.x86_64 := amd64
triplet.arm64 := aarch64-linux-gnu
triplet.arm := arm-linux-gnueabihf
triplet.x86_64 := x86_64-linux-gnu

# For the machine's own architecture, plain gcc is the compiler of that name.
compiler_package = $(if $(filter $(shell uname -m)-%,$(triplet.$(1))),gcc,gcc-$(subst _,-,$(triplet.$(1))))

# libdw's static library needs libbz2, which its package does not say.
SYSROOT_PACKAGES := $(filter %-dev,$(BUILD_PACKAGES)) libbz2-dev

# A stamp is named after the list of what was unpacked, so that a change to the list unpacks again.
stamp_for = unpacked-$(firstword $(shell echo $(1) | cksum))
SYSROOT_STAMP := $(call stamp_for,$(SYSROOT_PACKAGES))
sysroot_of = build/sysroots/$(1)

# Builds for architecture $(1) in folder $(2).
cross_make = $(MAKE) -s DEVICE_ARCH=$(1) BUILD=$(2) SANITIZE=

.PHONY: device device-image virtual-device lint-arm $(DEVICE_ARCHES:%=device-%) $(DEVICE_ARCHES:%=compiler-%)

device: $(DEVICE_ARCHES:%=device-%)

$(DEVICE_ARCHES:%=compiler-%): compiler-%:
	@scripts/install-packages $(call compiler_package,$*)

$(call sysroot_of,%)/$(SYSROOT_STAMP):
	@echo "  FETCH libraries for $*"
	@scripts/unpack-packages $(DOWNLOADS) $(debian_arch.$*) $(@D) $(SYSROOT_PACKAGES)
	@touch $@

$(DEVICE_ARCHES:%=device-%): device-%: generated compiler-% $(call sysroot_of,%)/$(SYSROOT_STAMP)
	@+$(call cross_make,$*,build/$*/unstripped) $(shared_objects.$*) build/$*/perfd build/$*/perfctl

# With the Makefile's own flags, what an x86-64 machine has compiled for itself needs only another link.
ifeq ($(shell uname -m) $(origin CFLAGS) $(BUILD),x86_64 file build)
shared_objects.x86_64 := OBJECTS=$(OBJECTS)
device-x86_64: all
endif

# Finds the formats and casts that assume 64 bits.
lint: lint-arm
lint-arm: generated compiler-arm $(call sysroot_of,arm)/$(SYSROOT_STAMP)
	@+$(call cross_make,arm,build/arm/unstripped) lint-warnings

IMAGE := build/virtual-device
STAND_INS := $(addprefix $(IMAGE)/stand-ins/,app_process64 cmd hold_perf_hooks logd run-as simpleperf \
	simpleperf_app_runner su traced_perf)

ifdef DEVICE_ARCH
TRIPLET := $(triplet.$(DEVICE_ARCH))
SYSROOT := $(abspath $(call sysroot_of,$(DEVICE_ARCH)))
SUBSTITUTED := dlopen getaddrinfo freeaddrinfo getprotobynumber getservbyname tmpfile64

override CC := $(TRIPLET)-gcc --sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib/$(TRIPLET)
override AR := $(TRIPLET)-ar
override PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_PATH= \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(TRIPLET)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config --static
override CPPFLAGS :=
override CFLAGS := $(DEVICE_CFLAGS)
# Debian's glibc for 32-bit ARM lacks the start file of a static program that loads at a random address.
override LDFLAGS := $(if $(filter arm,$(DEVICE_ARCH)),-static,-static-pie) \
	-Wl,--eh-frame-hdr,-z,max-page-size=16384 $(SUBSTITUTED:%=-Wl,--wrap=%)
override LDLIBS :=

$(filter $(BUILD)/%,$(COMMON_OBJECTS) $(DAEMON_OBJECTS) $(CLIENT_OBJECTS)) $(BUILD)/common.a: $(SYSROOT)/$(SYSROOT_STAMP)
$(BUILD)/perfd $(BUILD)/perfctl: $(call objects_of,mk/libc_substitutes.c)

build/$(DEVICE_ARCH)/perfd build/$(DEVICE_ARCH)/perfctl: build/$(DEVICE_ARCH)/%: $(BUILD)/%
	@echo "  STRIP $@"
	@$(TRIPLET)-strip -o $@ $<

# At fixed addresses, which the tests look up in the files.
$(IMAGE)/stand-ins/%: $(call objects_of,tests/device/stand_ins/%.c tests/device/stand_ins/android.c mk/libc_substitutes.c) \
		$(BUILD)/common.a
	@mkdir -p $(@D)
	@$(CC) $(PROJECT_LDFLAGS:-static-pie=-static) $(filter %.o,$^) $(BUILD)/common.a $(DAEMON_LDLIBS) -o $@

$(IMAGE)/stand-ins/app_process64: $(call objects_of,tests/device/stand_ins/atrace.c)
$(IMAGE)/stand-ins/cmd: $(call objects_of,tests/device/stand_ins/cmd_art.c tests/device/stand_ins/cmd_screen.c)
endif

# The virtual device

TEST_PACKAGES += qemu-system-arm adb aapt cpio device-tree-compiler e2fsprogs iproute2 sqlite3 xz-utils

# In the order of loading.
GUEST_MODULES := virtio_mmio virtio_blk failover net_failover virtio_net crc16 crc32c_generic mbcache jbd2 ext4 \
	binder_linux cpufreq-dt cpufreq_userspace
GUEST_PACKAGES := adbd mksh toybox busybox-static
KERNEL_STAMP := $(call stamp_for,$(GUEST_MODULES))
USERLAND_STAMP := $(call stamp_for,$(GUEST_PACKAGES))
kernel_package.4k := ~n^linux-image-6\.1\.0-[0-9]+-arm64$$
kernel_package.16k := ~n^linux-image-[0-9].*-arm64-16k$$

# With the backports, since a machine's sources may lack the security archive, which also has a 16 KiB kernel.
$(IMAGE)/kernel-%/$(KERNEL_STAMP):
	@echo "  FETCH kernel with $* pages"
	@scripts/unpack-packages --backports --alone --only '/vmlinuz-|/($(subst $() ,|,$(GUEST_MODULES)))\.ko' \
		$(DOWNLOADS) arm64 $(@D) '$(kernel_package.$*)'
	@touch $@

$(IMAGE)/userland/$(USERLAND_STAMP):
	@echo "  FETCH adbd, shell and tools"
	@scripts/unpack-packages --backports $(DOWNLOADS) arm64 $(@D) $(GUEST_PACKAGES)
	@touch $@

ifndef DEVICE_ARCH
$(STAND_INS) &: $(wildcard tests/device/stand_ins/* common/base/*) | device-arm64
	@+$(call cross_make,arm64,build/arm64/unstripped) $(STAND_INS)
	@touch $(STAND_INS)
endif

$(IMAGE)/initrd-%: $(IMAGE)/kernel-%/$(KERNEL_STAMP) $(IMAGE)/userland/$(USERLAND_STAMP) $(STAND_INS) \
		mk/device.mk scripts/make-guest-image $(wildcard tests/device/image/*) | test-packages
	@echo "  PACK  $@"
	@scripts/make-guest-image $@ $(IMAGE)/userland $(IMAGE)/stand-ins $(IMAGE)/kernel-$* $(GUEST_MODULES)

device-image: $(IMAGE)/initrd-4k $(IMAGE)/initrd-16k

test-programs: device device-image

virtual-device: all device device-image test-packages
	@scripts/as-root env PYTHONPATH=tests PERFD_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1 \
		$(PYTHON) -m support.virtual_device $(PAGES)
