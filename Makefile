# `make` builds build/jitscope and installs nothing. See the README for the other targets.

BUILD ?= build
PREFIX ?= /usr/local
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
JNI_INCLUDE ?= /usr/lib/jvm/java-17-openjdk-amd64/include
DYGRAPHS ?= /usr/share/javascript/dygraphs
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now

PACKAGES := libbpf libdeflate libdw libelf jansson libmicrohttpd libseccomp libsystemd libxxhash libzstd \
	ncursesw zlib
WARNINGS := -Wall -Wextra -Werror
HOOK := $(BUILD)/hook/hook.so
INCLUDES := -Iuser -Iinclude -isystem $(BUILD)/bpf -isystem $(BUILD)/web -DHOOK_PATH=\"$(HOOK)\"
JNI_INCLUDES := -isystem $(JNI_INCLUDE) -isystem $(JNI_INCLUDE)/linux
COMPILE := -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) $(INCLUDES)
BPF_COMPILE := -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_x86 $(WARNINGS) -Iinclude -Ivmlinux
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lZydis -liberty -lunistring -ldl -pthread
# Under ASan, gcc would spend minutes on where the variables of the recipes live.
SANITIZE := -O1 -g -fno-var-tracking -fsanitize=address,undefined -fno-sanitize-recover=all

SOURCES := $(filter-out user/main.c,$(shell find user -name '*.c' | sort))
UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SKELETONS := $(BPF_SOURCES:%.bpf.c=$(BUILD)/%.skel.h)
ASSETS := $(sort $(wildcard web/*)) $(DYGRAPHS)/dygraph.min.js $(DYGRAPHS)/dygraph.min.css
ASSET_LIST := $(BUILD)/web/asset_list.h
JITSCOPE := $(BUILD)/jitscope

C_FILES = $(shell find bpf demo hook include tests user vmlinux -name '*.[ch]' -o -name '*.cpp' | sort)
SHELL_FILES = .ci/run debian/postrm deploy/completion/jitscope.bash $(shell find demo scripts tests -name '*.sh' | sort)
# Targets that install packages go on in a new make, which sees what they installed.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all have-packages deps demo test unit e2e guest-test vmtest bench lint format clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(JITSCOPE)

include tests/unit/fixtures.mk

have-packages:
	@scripts/deps.sh check build

$(BUILD)/bpf/%.o: bpf/%.bpf.c $(wildcard bpf/* include/* vmlinux/*) | have-packages
	@mkdir -p $(@D)
	$(CLANG) $(BPF_COMPILE) -c -o $(@:.o=.debug.o) $<
	$(BPFTOOL) gen object $@ $(@:.o=.debug.o)

$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.o
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

# It goes into other programs, so it has no sanitizer and needs only the C library.
$(HOOK): $(wildcard hook/* include/*) | have-packages
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -Iinclude $(JNI_INCLUDES) -O2 -shared -fPIC \
		-fvisibility=hidden -Wl,--build-id,-z,relro,-z,now,-z,nodelete -o $@ $(wildcard hook/*.c)

$(ASSET_LIST): web $(wildcard $(ASSETS)) | have-packages
	@mkdir -p $(@D)
	@number=0; for path in $(ASSETS); do number=$$((number + 1)); \
		echo "ASSET(asset_$$number, \"$${path##*/}\", \"$$path\")"; done > $@

# $(1): the folder under BUILD. $(2): the variable that holds its flags.
define flavour
$(BUILD)/$(1)/%.o: %.c | have-packages
	@mkdir -p $$(@D)
	$$(CC) $$(COMPILE) $$(CPPFLAGS) $$($(2)) -MMD -MP -c -o $$@ $$<

$(BUILD)/$(1)/user/kernel/kernel.o: $(BUILD)/bpf/capture.skel.h
$(BUILD)/$(1)/user/serve/assets.o: $(ASSET_LIST)
$(BUILD)/$(1)/user/trace/hook_folder.o: $(HOOK)
$(BUILD)/$(1)/user/live/copier.o: $(BUILD)/bpf/live.skel.h

$(BUILD)/$(1)/libjitscope.a: $(SOURCES:%.c=$(BUILD)/$(1)/%.o)
	@rm -f $$@
	@$$(AR) rcs $$@ $$^

$(BUILD)/$(1)/jitscope: $(BUILD)/$(1)/user/main.o $(BUILD)/$(1)/libjitscope.a
	$$(CC) $$($(2)) $$(LDFLAGS) -o $$@ $$^ $$(LIBS)

$(BUILD)/$(1)/%_test: $(BUILD)/$(1)/%_test.o $(UNIT_SUPPORT:%.c=$(BUILD)/$(1)/%.o) \
		$(BUILD)/$(1)/libjitscope.a
	$$(CC) $$($(2)) -o $$@ $$^ $$(LIBS) -lcmocka

UNIT_TESTS += $(UNIT_SOURCES:%.c=$(BUILD)/$(1)/%)
endef

$(eval $(call flavour,plain,CFLAGS))
$(eval $(call flavour,sanitized,SANITIZE))

include tests/fuzz/fuzz.mk

$(JITSCOPE): $(BUILD)/plain/jitscope
	ln -f $< $@

deps:
	scripts/deps.sh install test lint guest

demo:
	@scripts/deps.sh install demo
	@$(SUBMAKE) -s all
	@demo/run.sh $(JITSCOPE) $(BUILD)/demo

test:
	scripts/deps.sh install test
	$(SUBMAKE) unit
	$(SUBMAKE) e2e

unit: $(UNIT_TESTS) fixtures
	@for test in $(UNIT_TESTS); do echo "== $$test"; \
		JITSCOPE_FIXTURES=$(FIXTURES) $$test || exit 1; done

e2e: $(JITSCOPE)
	JITSCOPE=$(abspath $(JITSCOPE)) $(PYTHON) tests/e2e/run.py

vmtest: override GUEST_FLAGS += --long
guest-test vmtest:
	scripts/deps.sh install guest
	$(SUBMAKE) all
	JITSCOPE=$(abspath $(JITSCOPE)) $(PYTHON) tests/guest/run.py $(BUILD)/guest $(GUEST_FLAGS)

bench:
	scripts/deps.sh install test
	$(SUBMAKE) all
	JITSCOPE=$(abspath $(JITSCOPE)) $(PYTHON) tests/bench/run.py $(ONLY)

# NODE_PATH lets Debian's eslint find its modules under a Node.js from elsewhere.
lint: $(SKELETONS) $(ASSET_LIST)
	@scripts/deps.sh check lint
	clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter-out bpf/%,$(filter %.c,$(C_FILES))) | \
		xargs -P $(shell nproc) -I FILE clang-tidy --quiet FILE -- $(COMPILE) $(JNI_INCLUDES)
	clang-tidy --quiet $(filter %.cpp,$(C_FILES)) -- $(WARNINGS)
	clang-tidy --quiet $(BPF_SOURCES) -- $(BPF_COMPILE)
	scripts/layers.sh >/dev/null
	shellcheck $(SHELL_FILES)
	pyflakes3 tests
	NODE_PATH=/usr/share/nodejs eslint --format unix web

format:
	clang-format -i $(C_FILES)

include deploy/install.mk

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
