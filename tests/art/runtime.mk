# The launcher, the JIT compiler, and the class library's way into the runtime.

# The layout of ART's objects depends on these, so they are those of Debian's libart.so.
ART_FLAGS := -std=gnu++17 -fno-rtti -fno-exceptions -fvisibility=protected -DART_ENABLE_CODEGEN_x86_64 -DART_ENABLE_CODEGEN_x86 \
	$(shell grep -oE -- '-D(ART_|IMT_|USE_)[A-Za-z0-9_]*(=[^ ]*)? ' $(ART)/debian/libart.mk) \
	$(addprefix -I$(ART)/,. cmdline compiler disassembler runtime libartbase libartpalette/include libdexfile \
		libelffile libprofile) -include $(HERE)/art_prelude.h

# The JIT is compiled in a few large parts, since reading ART's headers for each of 90 files would take most of the
# time. Files that use one name for different things are in different parts. x86-64 cannot be had without x86.
compiler_files = $(shell cd $(ART)/compiler && ls $(1) | grep -vE '_test|_arm|_mips|(simplifier|nodes)_shared')
JIT_PARTS := passes x86 x86_64 rest
part.x86_64 := $(call compiler_files,optimizing/*x86_64.cc)
part.x86 := $(filter-out $(part.x86_64),$(call compiler_files,optimizing/*x86*.cc))
part.passes := $(filter-out $(part.x86) $(part.x86_64),$(call compiler_files,optimizing/*.cc))
part.rest := $(call compiler_files,*.cc debug/*.cc dex/*.cc driver/*.cc jit/*.cc jni/quick/*.cc jni/quick/x86*/*.cc \
	trampolines/*.cc utils/*.cc utils/x86*/*.cc ../libelffile/stream/*.cc) $(OBJECTS)/operators.cc $(HERE)/xz.cc

all: $(OUT)/dalvikvm $(LIB)/libart-compiler.so $(LIB)/libopenjdkjvm.so

$(OBJECTS)/operators.cc:
	@mkdir -p $(@D)
	@python3 $(ART)/tools/generate_operator_out.py $(ART)/compiler $(addprefix $(ART)/compiler/,\
		driver/compiler_options.h linker/linker_patch.h optimizing/locations.h optimizing/optimizing_compiler_stats.h) >$@

$(OBJECTS)/jit_rest.o: $(OBJECTS)/operators.cc $(HERE)/xz.cc

$(OBJECTS)/jit_%.o: $(OUT)/source/unpacked
	@mkdir -p $(@D)
	@echo "  CXX   ART's JIT: $*"
	@printf '#include <%s>\n' $(part.$*) | $(COMPILE) $(ART_FLAGS) -I. -O1 -x c++ - -o $@

$(OBJECTS)/runtime/%.o: $(ART)/%.cc
	@mkdir -p $(@D)
	@$(COMPILE) $(ART_FLAGS) -I$(LIBCORE)/ojluni/src/main/native -O1 $< -o $@

$(OBJECTS)/grow_stack.o: $(HERE)/grow_stack.c
	@mkdir -p $(@D)
	@$(COMPILE) $< -o $@

$(LIB)/libart-compiler.so: $(JIT_PARTS:%=$(OBJECTS)/jit_%.o)
	@mkdir -p $(@D)
	@$(LINK) -shared -z defs $^ -lart -lbase -llzma -o $@

$(LIB)/libopenjdkjvm.so: $(OBJECTS)/runtime/openjdkjvm/OpenjdkJvm.o
	@mkdir -p $(@D)
	@$(LINK) -shared -z defs $^ -lart -lbase -lnativehelper -o $@

# ART insists that the helper is loaded by Android's name for it, so the launcher is linked with an empty one of that
# name. libsigchain must come before libc, whose signal functions it replaces. Loading libart moves the stack's end,
# so that must be done before the stack is grown.
$(OUT)/dalvikvm: $(OBJECTS)/runtime/dalvikvm/dalvikvm.o $(OBJECTS)/grow_stack.o
	@$(LINK) -shared -Wl,-soname,libnativehelper.so -x c /dev/null -o $(OBJECTS)/helper_name.so
	@$(LINK) $^ -Wl,--no-as-needed -lsigchain $(OBJECTS)/helper_name.so -lart -lnativehelper -llog -o $@
