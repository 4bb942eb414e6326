# The page's source files, built into perfctl, and their linters. See docs/reports.md.

PAGE := client/report/page
PAGE_MODULES := $(wildcard $(PAGE)/script/*.js)

LINT_PACKAGES += eslint node-typescript
TEST_PACKAGES += chromium firefox-esr python3-websocket fonts-dejavu-core

# Makes standard input a C string with this name.
as_c_string = { echo 'const unsigned char $(1)[] = {'; od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'; echo '0};'; }

# A module in a page cannot import another without a request, so they are joined into one, each after those
# that it imports. No two may then define the same name, and each import must be one line.
$(PAGE_ASSETS): $(PAGE)/page.html $(PAGE)/page.css $(PAGE_MODULES) mk/page.mk
	@mkdir -p $(@D)
	@{ $(call as_c_string,page_html) <$(PAGE)/page.html; $(call as_c_string,page_css) <$(PAGE)/page.css; \
		cd $(PAGE)/script && awk -F"'" '/^import /{ print $$2, FILENAME }' ./*.js | tsort \
		| xargs sed '/^import /d' | $(call as_c_string,page_js); } >$@

generated: $(PAGE_ASSETS)

.PHONY: lint-page

lint: lint-page

# Only Debian's own build of Node looks for modules where Debian's packages put them.
lint-page: lint-packages
	@NODE_PATH=/usr/share/nodejs eslint --format unix $(PAGE)/script
	@tsc --project $(PAGE)
