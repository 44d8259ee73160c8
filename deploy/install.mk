# `make install` and `make deb`. DESTDIR is put before each path.

BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(DATADIR)/zsh/site-functions
COMMANDS := run watch ps threads counters top crashes trace perf doctor
MAN_PAGES := $(BUILD)/man/jitscope.1 $(COMMANDS:%=$(BUILD)/man/jitscope-%.1)
CONFIG := $(DESTDIR)$(SYSCONFDIR)/jitscope.conf

.PHONY: install uninstall deb

$(MAN_PAGES): $(BUILD)/man/jitscope%1: $(JITSCOPE) scripts/man.sh
	@mkdir -p $(@D)
	scripts/man.sh $(JITSCOPE) $(patsubst -%,%,$(*:.=)) > $@

# A config file that is there stays as it is.
install: $(JITSCOPE) $(MAN_PAGES)
	install -D -m 755 $(JITSCOPE) $(DESTDIR)$(BINDIR)/jitscope
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/doc/jitscope README.md
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/doc/jitscope/docs $(wildcard docs/*)
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/jitscope $(wildcard deploy/monitoring/* deploy/container/*.yaml)
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/man/man1 $(MAN_PAGES)
	install -D -m 644 -t $(DESTDIR)$(DATADIR)/man/man5 deploy/man/jitscope.conf.5
	install -D -m 644 deploy/completion/jitscope.bash $(DESTDIR)$(DATADIR)/bash-completion/completions/jitscope
	install -D -m 644 -t $(DESTDIR)$(ZSHDIR) deploy/completion/_jitscope
	sed 's|@BINDIR@|$(BINDIR)|; s|--config /etc|--config $(SYSCONFDIR)|' deploy/systemd/jitscope.service.in | \
		install -D -m 644 /dev/stdin $(DESTDIR)$(UNITDIR)/jitscope.service
	[ -e $(CONFIG) ] || install -D -m 644 deploy/systemd/jitscope.conf $(CONFIG)

# The config file and the reports stay.
uninstall:
	rm -rf $(addprefix $(DESTDIR),$(BINDIR)/jitscope $(UNITDIR)/jitscope.service $(ZSHDIR)/_jitscope \
		$(addprefix $(DATADIR)/,doc/jitscope jitscope bash-completion/completions/jitscope \
		man/man5/jitscope.conf.5 $(addprefix man/man1/,$(notdir $(MAN_PAGES)))))

# In a copy, since dpkg's tools write beside the source. The packages are then in $(BUILD)/deb.
deb:
	@scripts/deps.sh check deb
	rm -rf $(BUILD)/deb
	mkdir -p $(BUILD)/deb/jitscope
	cp -a LICENSE Makefile README.md bpf debian deploy docs hook include scripts tests user vmlinux web \
		$(BUILD)/deb/jitscope
	cd $(BUILD)/deb/jitscope && env -u MAKEFLAGS -u BUILD dpkg-buildpackage --build=binary --no-sign
