# perfctl's libraries for a host that is not Linux, as OUT/include/ and OUT/libraries.a.
#
#   make [headers] SOURCES=FOLDER OUT=FOLDER HOST=windows|macos [CC=...] [AR=...] [PARTS=...]
#
# SOURCES has a folder for each package of packages.mk. Both folders are absolute paths. The libraries' own build
# systems are left aside, since only some files of each are wanted, and elfutils' supports only Linux.
# A Mac has GNU make 3.81 and BSD's tools, so this keeps to those.

include packages.mk

PARTS ?= $(HOST_SOURCE_PACKAGES)
# For the generators of SQLite, which run on this machine.
BUILD_CC ?= cc

$(if $(and $(SOURCES),$(OUT),$(filter windows macos,$(HOST))),,$(error set SOURCES, OUT and HOST=windows or macos))

INCLUDE := $(OUT)/include
WORK := $(OUT)/libraries
MAKEFLAGS += --no-builtin-rules

# Unpacked files keep their old dates, so only the folder's tells of a new version.
INPUTS := Makefile $(SOURCES)

FLAGS := -std=gnu11 -O2 -g0 -ffunction-sections -fdata-sections -fno-sanitize=undefined -fstack-protector-strong \
	-D_FILE_OFFSET_BITS=64 -w -Werror=implicit-function-declaration -I$(INCLUDE)

.PHONY: all headers
.DELETE_ON_ERROR:

all: $(OUT)/libraries.a

# Each part has its `files`, without .c, its `headers`, the `folder` of include/ for those, and its `flags`.
# Paths are below the part's sources.
matching = $(patsubst $(SOURCES)/$(1)/%.c,%,$(wildcard $(patsubst %,$(SOURCES)/$(1)/%.c,$(2))))

# Only what reads. This version knows no sections compressed with zstd, which perfctl unpacks by itself.
files.elfutils := lib/next_prime $(patsubst %,backends/%_cfi,aarch64 arm i386 x86_64) \
	$(patsubst %,libdwelf/dwelf_%,dwarf_gnu_debugaltlink elf_gnu_build_id elf_gnu_debuglink) \
	$(filter-out %_checksum %_updatefile %_updatenull libelf/gelf_update_% %_newehdr %_newphdr %_getsrc_file \
		$(addprefix libelf/,elf_getarsym elf_newscn elf_update libelf_% nlist),$(call matching,elfutils,libelf/* libdw/*))
headers.elfutils := libelf/elf.h libelf/gelf.h libdw/dwarf.h
flags.elfutils := -DHAVE_CONFIG_H -D_GNU_SOURCE -Ielfutils -I$(WORK)/absent \
	$(addprefix -I$(SOURCES)/elfutils/,lib libelf libdw libdwelf libebl libasm)
# Headers of glibc that elfutils includes, whose contents elfutils/config.h has.
ABSENT_HEADERS := byteswap.h endian.h libintl.h search.h

files.jansson := $(call matching,jansson,src/*)
headers.jansson := src/jansson.h
flags.jansson := -I$(WORK)/absent $(patsubst %,-DHAVE_%=1,ATOMIC_BUILTINS STDINT_H SYS_TYPES_H UNISTD_H)

files.libiberty := $(addprefix libiberty/,cp-demangle rust-demangle safe-ctype strverscmp)
headers.libiberty := $(addprefix include/,ansidecl.h demangle.h fnmatch.h libiberty.h)
folder.libiberty := libiberty
flags.libiberty := -I$(SOURCES)/libiberty/include $(patsubst %,-DHAVE_%_H=1,LIMITS STDLIB STRING)

files.libzstd := $(call matching,libzstd,lib/common/* lib/compress/* lib/decompress/*)
headers.libzstd := lib/zstd.h lib/zstd_errors.h
flags.libzstd := -DZSTD_DISABLE_ASM -DZSTD_TRACE=0

files.minizip := ioapi unzip
headers.minizip := ioapi.h unzip.h
folder.minizip := minizip

files.protobuf-c := protobuf-c/protobuf-c
headers.protobuf-c := protobuf-c/protobuf-c.h
folder.protobuf-c := protobuf-c

# Debian's options, but for those of extensions, and of tables that a query cannot create.
flags.sqlite3 := -DHAVE_ISNAN -DHAVE_USLEEP $(addprefix -DSQLITE_,THREADSAFE=1 OMIT_LOAD_EXTENSION OMIT_LOOKASIDE \
	ALLOW_ROWID_IN_VIEW LIKE_DOESNT_MATCH_BLOBS SECURE_DELETE SOUNDEX USE_URI MAX_SCHEMA_RETRY=25 \
	MAX_VARIABLE_NUMBER=250000 ENABLE_LOCKING_STYLE=0 \
	$(addprefix ENABLE_,COLUMN_METADATA DBSTAT_VTAB MATH_FUNCTIONS STMTVTAB UPDATE_DELETE_LIMIT))

XZ_FILTERS := arm arm64 armthumb ia64 powerpc sparc x86
files.xz-utils := $(addprefix src/liblzma/,lz/lz_decoder lzma/lzma_decoder lzma/lzma2_decoder \
	delta/delta_common delta/delta_decoder $(addprefix simple/,simple_coder simple_decoder $(XZ_FILTERS)) \
	$(addprefix check/,check crc32_fast crc32_table crc64_fast crc64_table sha256) \
	$(addprefix common/,common block_decoder block_header_decoder block_util filter_common filter_decoder \
		filter_flags_decoder index_hash stream_decoder stream_flags_common stream_flags_decoder vli_decoder vli_size))
headers.xz-utils := src/liblzma/api/lzma.h
flags.xz-utils := -DNDEBUG -DTUKLIB_FAST_UNALIGNED_ACCESS -DSIZEOF_SIZE_T=8 -I$(SOURCES)/xz-utils/src/common \
	$(addprefix -I$(SOURCES)/xz-utils/src/liblzma/,check common delta lz lzma rangecoder simple) \
	$(addprefix -DHAVE_,INTTYPES_H LIMITS_H STDBOOL_H STDINT_H DECODERS CHECK_CRC32 CHECK_CRC64 CHECK_SHA256 \
		$(addprefix DECODER_,LZMA1 LZMA2 DELTA $(shell echo $(XZ_FILTERS) | tr a-z A-Z)))

files.zlib := adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil
headers.zlib := zconf.h zlib.h

ifeq ($(HOST),windows)
ABSENT_HEADERS += ar.h sys/mman.h
flags.elfutils += -mno-ms-bitfields
flags.jansson += -DUSE_WINDOWS_CRYPTOAPI
files.libiberty += libiberty/fnmatch
flags.libiberty += -DSTDC_HEADERS
else
flags.jansson += -DUSE_URANDOM $(patsubst %,-DHAVE_%=1,CLOSE FCNTL_H GETPID GETTIMEOFDAY OPEN READ SCHED_H SCHED_YIELD \
	SYS_TIME_H)
flags.minizip += -Dfopen64=fopen -Dfseeko64=fseeko -Dftello64=ftello
# zlib would take this for the Mac OS of old, and define fdopen away.
flags.zlib += -Dfdopen=fdopen
endif

# Headers

copied_headers = $(if $(headers.$(1)),$(WORK)/$(1).headers)
more_headers.elfutils := $(INCLUDE)/libelf.h $(INCLUDE)/elfutils/libdw.h
more_headers.jansson := $(INCLUDE)/jansson_config.h
more_headers.sqlite3 := $(INCLUDE)/sqlite3.h
more_headers.xz-utils := $(INCLUDE)/lzma/base.h
HEADERS := $(foreach part,$(PARTS),$(call copied_headers,$(part)) $(more_headers.$(part)))

headers: $(HEADERS)

$(WORK)/%.headers: $(INPUTS)
	@mkdir -p $(@D) $(INCLUDE)/$(folder.$*)
	@cp $(addprefix $(SOURCES)/$*/,$(headers.$*)) $(INCLUDE)/$(folder.$*)
	@touch $@

# Windows has no uid_t or gid_t.
$(INCLUDE)/libelf.h: $(INPUTS)
	@mkdir -p $(@D)
	@sed 's/ [ug]id_t / unsigned /' $(SOURCES)/elfutils/libelf/libelf.h >$@

$(INCLUDE)/elfutils/libdw.h: $(INPUTS)
	@mkdir -p $(@D)
	@cp $(SOURCES)/elfutils/libdwelf/libdwelf.h $(SOURCES)/elfutils/libdw/libdw.h $(@D)

$(INCLUDE)/jansson_config.h: $(INPUTS)
	@mkdir -p $(@D)
	@sed -e 's/@json_inline@/inline/' -e 's/@json_have_[a-z_]*@/1/' $(SOURCES)/jansson/src/jansson_config.h.in >$@

$(INCLUDE)/lzma/base.h: $(INPUTS)
	@mkdir -p $(@D)
	@cp $(SOURCES)/xz-utils/src/liblzma/api/lzma/*.h $(@D)

# Has SQLite's own rules make file $(1). They are not safe to run in parallel.
sqlite_make = mkdir -p $(WORK)/sqlite3 && MAKEFLAGS= make -s -C $(WORK)/sqlite3 -f $(SOURCES)/sqlite3/main.mk \
	TOP=$(SOURCES)/sqlite3 BCC='$(BUILD_CC) -w' OPTS='$(flags.sqlite3)' $(1) >/dev/null

$(INCLUDE)/sqlite3.h: $(INPUTS)
	@rm -rf $(WORK)/sqlite3
	@$(call sqlite_make,sqlite3.h)
	@mkdir -p $(@D)
	@cp $(WORK)/sqlite3/sqlite3.h $@

$(WORK)/sqlite3/sqlite3.c: $(INCLUDE)/sqlite3.h
	@$(call sqlite_make,sqlite3.c)

# jansson's flags have what its configure script would write.
$(WORK)/absent/made: Makefile
	@rm -rf $(@D)
	@mkdir -p $(@D)/sys
	@cd $(@D) && touch jansson_private_config.h $(ABSENT_HEADERS) made

# The archive

more_objects.elfutils := $(patsubst %.c,$(WORK)/shims/%.o,$(wildcard elfutils/*.c))
more_objects.sqlite3 := $(WORK)/sqlite3/sqlite3.o
# SQLite takes as long as many of the others, so it starts first.
OBJECTS := $(foreach part,$(PARTS),$(more_objects.$(part))) \
	$(foreach part,$(PARTS),$(patsubst %,$(WORK)/objects/$(part)/%.o,$(files.$(part))))

$(OBJECTS): $(HEADERS) $(WORK)/absent/made
$(filter $(WORK)/objects/elfutils/%,$(OBJECTS)): $(wildcard elfutils/*.h)

$(WORK)/objects/%.o: $(SOURCES)/%.c
	@mkdir -p $(@D)
	@$(CC) $(FLAGS) $(flags.$(firstword $(subst /, ,$*))) -c $< -o $@

$(WORK)/shims/%.o: %.c $(wildcard elfutils/*.h)
	@mkdir -p $(@D)
	@$(CC) $(filter-out -w,$(FLAGS)) -Wall -Wextra -c $< -o $@

$(WORK)/sqlite3/sqlite3.o: $(WORK)/sqlite3/sqlite3.c
	@$(CC) $(FLAGS) $(flags.sqlite3) -c $< -o $@

$(OUT)/libraries.a: $(OBJECTS)
	@echo "  AR    $@"
	@rm -f $@
	@$(AR) qcs $@ $(OBJECTS)
