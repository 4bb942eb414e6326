# Android's class library: its classes, its native halves, ICU and Bouncy Castle.

JAVAC := javac -J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 -nowarn -XDsuppressNotes -encoding UTF-8
ICU_JAR := $(DEBIAN)/share/java/icu4j.jar
TOOLS := $(OUT)/tools:$(DEBIAN)/share/java/com.android.dx.jar:/usr/share/java/asm-all.jar
DEXER := java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp $(TOOLS) Dexer

# What an Android.bp lists: FILE, PATTERN.
listed_in = $(shell grep -ohE '"$(2)"' $(1) | tr -d '"' | sort -u)
JAVA_SOURCES := $(filter-out %/Java9LanguageFeatures.java,\
	$(call listed_in,$(LIBCORE)/*openjdk_java_files.bp,[a-z]+/src/main/java/.*\.java)) \
	$(addprefix ojluni/src/lambda/java/java/lang/invoke/,LambdaMetafactory.java SerializedLambda.java) \
	$(abspath $(HERE)/KernelRandom.java)
natives_in = $(patsubst %,$(OBJECTS)/libcore/$(1)/%.o,$(call listed_in,$(LIBCORE)/$(1)/Android.bp,.*\.c(pp)?))
CORE_OBJECTS := $(call natives_in,luni/src/main/native) \
	$(OBJECTS)/libcore/dalvik/src/main/native/org_apache_harmony_dalvik_NativeTestTarget.cpp.o
OPENJDK_OBJECTS := $(call natives_in,ojluni/src/main/native)
NATIVE_FLAGS := -O1 -DLINUX -D_LARGEFILE64_SOURCE -DU_USING_ICU_NAMESPACE=0 -I$(DEBIAN)/include \
	-I$(LIBCORE)/luni/src/main/native -I$(HERE)
NATIVE_LIBRARIES := -lnativehelper -lbase -llog -lcrypto -licuuc -lz

all: $(OUT)/java $(OUT)/core.jar $(OUT)/icu4j.jar $(OUT)/bcprov.jar $(OUT)/etc/icu/icudt67l.dat \
	$(LIB)/libjavacore.so $(LIB)/libopenjdk.so

$(OUT)/java: $(HERE)/java
	@cp $< $@

$(OUT)/tools/Dexer.class: $(wildcard $(HERE)/tools/*.java)
	@$(JAVAC) -cp $(TOOLS) -d $(@D) $^

# Programs are compiled against the folder.
$(OUT)/classes/java/lang/Object.class: $(OUT)/source/unpacked $(HERE)/KernelRandom.java
	@echo "  JAVAC Android's class library"
	@mkdir -p $(OUT)/classes
	@cd $(LIBCORE) && $(JAVAC) -source 8 -target 8 -bootclasspath $(abspath $(OUT)/classes) -cp $(abspath $(ICU_JAR)) \
		-d $(abspath $(OUT)/classes) $(JAVA_SOURCES)
	@cp -R $(LIBCORE)/ojluni/src/main/resources/. $(OUT)/classes
	@cd $(LIBCORE)/luni/src/main/java && find . -name '*.properties' | xargs cp --parents -t $(abspath $(OUT)/classes)

$(OUT)/core.jar: $(OUT)/classes/java/lang/Object.class $(OUT)/tools/Dexer.class
	@echo "  DEX   $@"
	@$(DEXER) $(OUT)/classes $@

$(OUT)/icu4j.jar $(OUT)/bcprov.jar: $(OUT)/%.jar: $(OUT)/tools/Dexer.class
	@echo "  DEX   $@"
	@mkdir -p $(OBJECTS)/$*
	@cd $(OBJECTS)/$* && jar -xf $(abspath $(DEBIAN))/share/java/$*.jar com org
	@$(DEXER) $(OBJECTS)/$* $@

# Android maps the data from a file of its own. Debian wraps it in a library.
$(OUT)/etc/icu/icudt67l.dat:
	@mkdir -p $(@D)
	@objcopy -O binary -j .rodata $(DEBIAN_LIBRARIES)/libicudata.so $@

$(OBJECTS)/libcore/%.c.o: $(LIBCORE)/%.c
	@mkdir -p $(@D)
	@$(COMPILE) $(NATIVE_FLAGS) $< -o $@

$(OBJECTS)/libcore/%.cpp.o: $(LIBCORE)/%.cpp
	@mkdir -p $(@D)
	@$(COMPILE) $(NATIVE_FLAGS) -std=gnu++17 -include $(HERE)/art_prelude.h $< -o $@

# Both have a JniConstants and a JNI_OnLoad, and each must use its own.
$(LIB)/libjavacore.so: $(CORE_OBJECTS)
	@echo "  LINK  $@"
	@mkdir -p $(@D)
	@$(LINK) -shared -z defs -Wl,-Bsymbolic $^ $(NATIVE_LIBRARIES) -licui18n -lziparchive -lexpat -o $@

$(LIB)/libopenjdk.so: $(OPENJDK_OBJECTS) $(LIB)/libjavacore.so $(LIB)/libopenjdkjvm.so
	@echo "  LINK  $@"
	@$(LINK) -shared -z defs -Wl,-Bsymbolic $(OPENJDK_OBJECTS) $(NATIVE_LIBRARIES) -ljavacore -lopenjdkjvm -o $@
