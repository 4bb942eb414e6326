# The Debian package, the tarball, and the archives for other hosts. See docs/contributing.md.

DIST ?= build/dist
# The project has no mailbox, so the address is in a reserved domain.
export MAINTAINER ?= The perfd project <maintainers@perfd.invalid>
COMPRESSION ?= 6
DIST_PACKAGES := debhelper
TEST_PACKAGES += $(DIST_PACKAGES) procps ansible-core python3-apt openssh-client

VERSION := $(shell sed -n 's/^\#define PERFD_VERSION "\(.*\)"/\1/p' common/base/version.h)
MACHINE_ARCH = $(firstword $(foreach arch,$(DEVICE_ARCHES),$(if $(filter $(shell uname -m)-%,$(triplet.$(arch))),$(arch))))
DEVICE_MAPS := $(foreach arch,$(DEVICE_ARCHES),$(arch)=build/$(arch)/unstripped)

# A link map says which static libraries gave code to a program.
$(BUILD)/perfd $(BUILD)/perfctl: private PROJECT_LDFLAGS += -Wl,-Map=$@.map

.PHONY: dist dist-package dist-tarball dist-hosts dist-sources dist-long-packages

dist: dist-package dist-tarball dist-hosts

TAR := tar -I 'gzip -$(COMPRESSION)' --sort=name --owner=0 --group=0 --mode=go=rX

# Fills folder $(1) as `make install` with the variables $(2) does, and adds the manual and the Ansible role.
define stage
	$(MAKE) -s -o all install DESTDIR=$(1) $(2) >/dev/null
	install -D -m 644 -t $(1)$(3)/share/doc/perfd README.md CHANGELOG.md
	cp -R docs $(1)$(3)/share/doc/perfd
	install -d $(1)$(3)/share/ansible
	cp -R ansible/roles $(1)$(3)/share/ansible
endef

dist-package: WORK := $(DIST)/package
dist-package: all device
	@scripts/install-packages $(DIST_PACKAGES)
	@rm -rf $(WORK) && mkdir -p $(WORK) && cp -R packaging/debian $(WORK)
	@+$(call stage,$(WORK)/files,PREFIX=/usr UNIT_DIR=/lib/systemd/system,/usr)
	@$(PYTHON) packaging/notices.py host=$(BUILD) $(DEVICE_MAPS) >$(WORK)/files/usr/share/doc/perfd/NOTICES
	@$(PYTHON) packaging/notices.py --sources host=$(BUILD) $(DEVICE_MAPS) >$(WORK)/sources
	@$(MAKE) -s -C $(WORK) -f debian/rules package VERSION='$(VERSION)' COMPRESSION=$(COMPRESSION)
	@rm -rf $(WORK)

# Its commands are the static programs, so that it runs on any Linux.
dist-tarball: NAME = perfd-$(VERSION)-$(MACHINE_ARCH)
dist-tarball: all device
	@rm -rf $(DIST)/$(NAME)
	@+$(call stage,$(DIST)/$(NAME),PREFIX=/usr/local,/usr/local)
	@cp LICENSE $(DIST)/$(NAME)/usr/local/share/doc/perfd
	@$(PYTHON) packaging/notices.py $(DEVICE_MAPS) >$(DIST)/$(NAME)/usr/local/share/doc/perfd/NOTICES
	@ln -sf ../lib/perfd/$(MACHINE_ARCH)/perfd ../lib/perfd/$(MACHINE_ARCH)/perfctl $(DIST)/$(NAME)/usr/local/bin
	@echo "  PACK  $(DIST)/$(NAME).tar.gz"
	@$(TAR) -cf $(DIST)/$(NAME).tar.gz --transform='s/^local/$(NAME)/' -C $(DIST)/$(NAME)/usr local
	@rm -rf $(DIST)/$(NAME)

# The archive of host $(1), named $(2). perfctl looks for a device's programs in a folder beside itself.
define pack_host
	@rm -rf $(DIST)/$(2)
	@install -D -t $(DIST)/$(2) build/$(1)/perfctl$(if $(filter windows,$(1)),.exe)
	@for arch in $(DEVICE_ARCHES); do \
		install -D -t $(DIST)/$(2)/$$arch build/$$arch/perfd build/$$arch/perfctl || exit; done
	@cp -R README.md CHANGELOG.md LICENSE docs $(DIST)/$(2)
	@$(PYTHON) packaging/notices.py --host $(1) --zig $(ZIG) --compiled $(HOST_SOURCES) $(DEVICE_MAPS) \
		>$(DIST)/$(2)/NOTICES
	@chmod -R u=rwX,go=rX $(DIST)/$(2)
	@echo "  PACK  $(DIST)/$(2).$(if $(filter windows,$(1)),zip,tar.gz)"
	@cd $(DIST) && $(if $(filter windows,$(1)),$(PYTHON) -m zipfile -c $(2).zip,$(TAR) -cf $(2).tar.gz) $(2)
	@rm -rf $(DIST)/$(2)

endef

dist-hosts: hosts device
	$(foreach host,$(HOSTS),$(call pack_host,$(host),perfd-$(VERSION)-$(host:windows=windows-x86_64)))

# What the LGPL asks a distributor to offer beside the programs.
dist-sources: all device hosts
	@mkdir -p $(DIST)/sources
	git archive --prefix=perfd-$(VERSION)/ -o $(DIST)/sources/perfd-$(VERSION).tar.gz HEAD
	sources=$$($(PYTHON) packaging/notices.py --sources --compiled $(HOST_SOURCES) host=$(BUILD) $(DEVICE_MAPS)) && \
		packaging/fetch-sources $(DIST)/sources $$sources

# For the test of the Ansible role. Installing the package would start a server on this machine.
build/sshd/unpacked:
	@echo "  FETCH sshd"
	@scripts/unpack-packages --alone --only '/sbin/sshd$$|/libwrap\.so' $(DOWNLOADS) \
		"$$(dpkg --print-architecture)" $(@D) openssh-server libwrap0
	@touch $@

test-programs: build/sshd/unpacked

long-programs: device hosts build/sshd/unpacked dist-long-packages

dist-long-packages:
	@scripts/install-packages git lintian llvm unzip
