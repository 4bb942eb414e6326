LINT_PACKAGES += g++ clang-format clang-tidy shellcheck flake8 libcmocka-dev android-libutils-dev
LINTED_FOLDERS := common daemon client preload mk tests docs scripts packaging ansible .ci
C_FILES := $(shell find $(LINTED_FOLDERS) -name '*.[ch]' -o -name '*.cpp')
SHELL_FILES := $(shell grep -rlE --exclude='*.md' '^\#!/(usr/)?bin/(env )?(ba)?sh|^\# shellcheck shell=' $(LINTED_FOLDERS))
# mk/hosts.mk lints the other hosts' files.
TIDY_FILES := $(filter-out client/% tests/workloads/windows_%,$(filter %.c %.cpp,$(C_FILES))) $(CLIENT_SOURCES)
TIDY_STAMPS := $(TIDY_FILES:%=build/lint/tidy/%.ok)

.PHONY: lint lint-packages lint-includes lint-format lint-scripts lint-warnings format

lint: lint-includes lint-format lint-scripts lint-warnings $(TIDY_STAMPS)

lint-packages:
	@scripts/install-packages $(LINT_PACKAGES)

lint-includes: lint-packages
	@scripts/check-includes

lint-format: lint-packages
	@clang-format --dry-run --Werror $(C_FILES)

lint-scripts: lint-packages
	@shellcheck $(SHELL_FILES)
	@flake8 . scripts/check-includes

# The few warnings that need the optimiser are left to a build with WERROR=1, which .ci/run makes.
lint-warnings: generated
	@$(CC) $(PROJECT_CPPFLAGS) $(PROJECT_CFLAGS) -Werror -fsyntax-only $(call sources_in,common daemon) $(CLIENT_SOURCES)

build/lint/tidy/%.ok: % .clang-tidy $(GENERATED_SOURCES) | lint-packages
	@mkdir -p $(@D)
	@$(if $(filter %.c,$<),$(CC) $(PROJECT_CPPFLAGS) -MM -MP -MT $@ -MF $@.d $<)
	@clang-tidy --quiet $< -- $(if $(filter %.c,$<),$(PROJECT_CPPFLAGS),-std=c++17 -isystem /usr/include/android) >$@.log 2>&1 \
		|| { cat $@.log; exit 1; }
	@mv $@.log $@

format: lint-packages
	clang-format -i $(C_FILES)

-include $(wildcard $(TIDY_STAMPS:=.d))
