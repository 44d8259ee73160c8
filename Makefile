# `make` builds build/jitscope and installs nothing. See the README for the other targets.

BUILD ?= build
PREFIX ?= /usr/local
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong

PACKAGES := libbpf libdw libelf jansson libsystemd libxxhash zlib
WARNINGS := -Wall -Wextra -Werror
INCLUDES := -Iuser -Iinclude -isystem $(BUILD)/bpf
COMPILE := -std=gnu11 -D_GNU_SOURCE -pthread $(WARNINGS) $(INCLUDES)
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lZydis -liberty -lunistring -pthread
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

SOURCES := $(filter-out user/main.c,$(shell find user -name '*.c' | sort))
UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))

.SECONDARY:
.DELETE_ON_ERROR:

$(BUILD)/plain/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(SANITIZE) -MMD -MP -c -o $@ $<

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
