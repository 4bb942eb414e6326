# Manual pages and completion. perfctl makes its own from its table of commands.

TEST_PACKAGES += zsh groff-base shellcheck
SHARE := $(DESTDIR)$(PREFIX)/share

.PHONY: install-manual

install: install-manual

install-manual: all
	install -d $(SHARE)/man/man1 $(SHARE)/man/man8 $(SHARE)/bash-completion/completions $(SHARE)/zsh/site-functions
	umask 022 && $(BUILD)/perfctl manual -o $(SHARE)/man/man1
	umask 022 && sed 's/@VERSION@/$(VERSION)/' daemon/perfd.8 >$(SHARE)/man/man8/perfd.8
	umask 022 && $(BUILD)/perfctl completion bash >$(SHARE)/bash-completion/completions/perfctl
	umask 022 && $(BUILD)/perfctl completion zsh >$(SHARE)/zsh/site-functions/_perfctl
