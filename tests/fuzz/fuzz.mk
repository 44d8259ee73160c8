# `make fuzz` runs each tests/fuzz/NAME_fuzz.c in turn under libFuzzer, ASan and UBSan, and stops at
# the first find. The corpus and any failing input stay in $(FUZZ_RUNS)/NAME. To run an input again:
#   JITSCOPE_FIXTURES=build/fixtures build/fuzz/tests/fuzz/NAME_fuzz FILE

FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(sort $(wildcard tests/fuzz/*_fuzz.c)))
FUZZ_RUNS := $(BUILD)/fuzz/runs
FUZZ_PROGRAMS := $(FUZZ_TARGETS:%=$(BUILD)/fuzz/tests/fuzz/%_fuzz)
FUZZ_SUPPORT := $(filter-out %_fuzz.c,$(wildcard tests/fuzz/*.c)) $(UNIT_SUPPORT)
FUZZ_FLAGS := $(SANITIZE) -fsanitize=fuzzer-no-link
# The parsers' own messages are dropped; libFuzzer and the sanitizers keep a copy of stderr.
FUZZ_OPTIONS := -max_total_time=$(FUZZ_SECONDS) -timeout=25 -close_fd_mask=3 -print_final_stats=1

$(eval $(call flavour,fuzz,FUZZ_FLAGS))
UNIT_TESTS := $(filter-out $(BUILD)/fuzz/%,$(UNIT_TESTS))
$(BUILD)/fuzz/%: private override CC := $(CLANG)
# Unlike gcc, clang 14 warns of a variable that only its scope guard uses, and of short initialisers.
$(BUILD)/fuzz/user/%.o $(BUILD)/fuzz/tests/unit/%.o: private FUZZ_FLAGS += -Wno-unused-variable \
	-Wno-missing-field-initializers

$(BUILD)/fuzz/libsupport.a: $(FUZZ_SUPPORT:%.c=$(BUILD)/fuzz/%.o)
	@rm -f $@
	@$(AR) rcs $@ $^

$(BUILD)/fuzz/%_fuzz: $(BUILD)/fuzz/%_fuzz.o $(BUILD)/fuzz/libsupport.a $(BUILD)/fuzz/libjitscope.a
	$(CC) $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LIBS) -lcmocka

FUZZ_FIXTURES := $(FIXTURES)/fuzz/runtime.so $(FIXTURES)/mono-6.8/Sample.small.so \
	$(FIXTURES)/mono-6.12/Sample.small.so

$(FIXTURES)/fuzz/runtime.so: tests/fuzz/fixtures/runtime.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) -O2 -shared -fPIC -nostartfiles -Wl,-z,noseparate-code,-z,norelro -o $@ $<

$(FIXTURES)/%.small.so: $(FIXTURES)/%.full.so
	strip -o $@ $<

.PHONY: fuzz fuzz-run

fuzz:
	scripts/deps.sh install fuzz
	$(SUBMAKE) fuzz-run

fuzz-run: $(FUZZ_PROGRAMS) fixtures $(FUZZ_FIXTURES)
	@for name in $(FUZZ_TARGETS); do echo "== $$name"; \
		mkdir -p $(FUZZ_RUNS)/$$name/corpus; \
		JITSCOPE_FIXTURES=$(FIXTURES) JITSCOPE_SEEDS=$(FUZZ_RUNS)/$$name/corpus \
			$(BUILD)/fuzz/tests/fuzz/$${name}_fuzz $(FUZZ_OPTIONS) \
			-artifact_prefix=$(FUZZ_RUNS)/$$name/ $(FUZZ_RUNS)/$$name/corpus || exit 1; done
