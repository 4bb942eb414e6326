# perfd, perfctl and the heap library for Linux.

all: $(BUILD)/perfd $(BUILD)/perfctl $(BUILD)/libperfd-heap.so

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES) $(SANITIZER_PACKAGES)

$(BUILD)/common.a: $(COMMON_OBJECTS)
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) rcs $@ $(COMMON_OBJECTS)

$(BUILD)/perfd: $(DAEMON_OBJECTS) $(BUILD)/common.a
	@echo "  LINK  $@"
	@$(CC) $(PROJECT_LDFLAGS) $^ $(DAEMON_LDLIBS) -o $@

$(BUILD)/perfctl: $(CLIENT_OBJECTS) $(BUILD)/common.a
	@echo "  LINK  $@"
	@$(CC) $(PROJECT_LDFLAGS) $^ $(CLIENT_LDLIBS) -o $@

# It runs inside other programs, so it takes none of the build's flags, and of libc only what all have.
$(BUILD)/libperfd-heap.so: $(wildcard preload/*.[ch]) common/recording/heap_signals.h | build-packages
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(CC) -std=gnu11 -D_GNU_SOURCE -I. -O2 -g -Wall -Wextra $(if $(WERROR),-Werror) -fPIC -fvisibility=hidden \
		-fno-builtin -fno-stack-protector -ftls-model=initial-exec -shared -nostdlib \
		-Wl,-z,relro,-z,now,-z,noexecstack,--build-id $(filter %.c,$^) -Wl,--no-as-needed -l:libdl.so.2 -lgcc -o $@

# The programs for devices come along if `make device` has built them.
BUILT_ARCHES = $(foreach arch,$(DEVICE_ARCHES),$(if $(wildcard build/$(arch)/perfctl),$(arch)))

install: all
	install -D -t $(DESTDIR)$(PREFIX)/bin $(BUILD)/perfd $(BUILD)/perfctl
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib/perfd $(BUILD)/libperfd-heap.so
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/perfd/proto $(PUBLIC_PROTOS)
	$(foreach arch,$(BUILT_ARCHES),\
		install -D -t $(DESTDIR)$(PREFIX)/lib/perfd/$(arch) build/$(arch)/perfd build/$(arch)/perfctl &&) true

# The real program is the C compiler, at work on perfd's own source. As root, because Debian lets nobody else
# sample.
demo: all
	@echo "Recording $(CC) while it compiles perfd's unwinder"
	@scripts/as-root $(BUILD)/perfctl --local record --json -F 4000 -o $(BUILD)/demo.perfd -- sh -c \
		'for file in common/unwind/*.c; do $(CC) -I. -O2 -S $$file -o /dev/null; done' >/dev/null
	$(BUILD)/perfctl report $(BUILD)/demo.perfd
