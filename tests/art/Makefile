# Builds what Debian's ART lacks, once mk/art.mk has unpacked the packages and sources into OUT.

HERE := tests/art
DEBIAN := $(OUT)/debian/usr
DEBIAN_LIBRARIES := $(DEBIAN)/lib/x86_64-linux-gnu
ART := $(OUT)/source/android-platform-art
LIBCORE := $(OUT)/source/android-platform-libcore
OBJECTS := $(OUT)/objects
LIB := $(OUT)/lib

# Nothing of perfd's own build applies, such as CFLAGS or the sanitizers.
COMPILE := clang -c -w -Wno-invalid-partial-specialization -fPIC -DNDEBUG -D_FILE_OFFSET_BITS=64 -D_GNU_SOURCE -I$(DEBIAN)/include/android \
	-I$(DEBIAN)/include/android/nativehelper
LINK := clang++ -fuse-ld=lld -L$(LIB) -L$(DEBIAN_LIBRARIES)/android -L$(DEBIAN_LIBRARIES)

.PHONY: all
.DELETE_ON_ERROR:
.SECONDARY:

all:

include $(HERE)/runtime.mk
include $(HERE)/class_library.mk
