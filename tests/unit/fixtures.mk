# Input for the unit tests, built with the real compilers, and what Mono itself says about it.
# `make fixtures` fills one folder for each Mono that is installed; tests skip the others.

JITSCOPE_RUNTIMES ?= /opt/jitscope-runtimes
FIXTURES := $(BUILD)/fixtures
FIXTURE_SOURCES := tests/unit/fixtures
# The large assemblies are sampled. FIXTURE_STRIDE=1, with a fresh BUILD, compares every method.
FIXTURE_STRIDE ?= 13

FIXTURE_FILES := framework Sample.exe Sample.exe.assembly Sample.exe.lines Sample.exe.so \
	Sample.exe.aot Sample.stripped.so Sample.full.so

# $(1): the folder's name. $(2): Mono's prefix. $(3): where its own AOT images are. Debian compiles
# those at installation, and goes without them if binutils is not there yet.
define mono_fixtures
$(FIXTURES)/$(1)/%: FIXTURE_PREFIX := $(2)
$(FIXTURES)/$(1)/mscorlib.dll.aot $(FIXTURES)/$(1)/mcs.exe.aot: $(FIXTURES)/$(1)/%.aot: \
		$(3)/%.so $(FIXTURES)/Oracle.exe
	@mkdir -p $$(@D)
	ln -sf $$< $$(@D)/$$*.so
	$$(ORACLE) aot $(2)/lib/mono/4.5/$$* $$< $(FIXTURE_STRIDE) > $$@
fixtures: $(addprefix $(FIXTURES)/$(1)/,$(FIXTURE_FILES))
fixtures: $(patsubst $(3)/%.so,$(FIXTURES)/$(1)/%.aot,$(wildcard $(3)/mscorlib.dll.so $(3)/mcs.exe.so))
endef

FIXTURE_MONO = $(FIXTURE_PREFIX)/bin/mono
ORACLE = $(FIXTURE_MONO) $(FIXTURES)/Oracle.exe
DEBUG_ORACLE = $(FIXTURE_MONO) --debug $(FIXTURES)/Oracle.exe

.PHONY: fixtures
fixtures:

ifneq ($(wildcard /usr/bin/mcs),)
$(eval $(call mono_fixtures,mono-6.8,/usr,/usr/lib/mono/aot-cache/amd64))
FIXTURE_MCS := /usr/bin/mcs
endif

FIXTURE_6_12 := $(JITSCOPE_RUNTIMES)/mono-6.12
ifneq ($(wildcard $(FIXTURE_6_12)/bin/mcs),)
$(eval $(call mono_fixtures,mono-6.12,$(FIXTURE_6_12),$(FIXTURE_6_12)/lib/mono/4.5))
FIXTURE_MCS ?= $(FIXTURE_6_12)/bin/mcs
fixtures: $(addprefix $(FIXTURES)/mono-6.12/,portable/Sample.exe.lines embedded/Sample.exe \
	mscorlib.dll.lines)
endif

# The framework of each .NET, whose assemblies are precompiled.
define dotnet_fixtures
$(FIXTURES)/dotnet-$(1)/framework: $(2)
	@mkdir -p $$(@D)
	ln -sfn $$< $$@
fixtures: $(if $(2),$(FIXTURES)/dotnet-$(1)/framework)
endef
$(foreach version,8 10,$(eval $(call dotnet_fixtures,$(version),$(wildcard \
	$(JITSCOPE_RUNTIMES)/dotnet-$(version)/lib/dotnet/shared/Microsoft.NETCore.App/*))))

$(FIXTURES)/Oracle.exe: $(FIXTURE_SOURCES)/Oracle.cs
	@mkdir -p $(@D)
	$(FIXTURE_MCS) -unsafe -nowarn:649 -out:$@ $<

$(FIXTURES)/%/framework:
	@mkdir -p $(@D)
	ln -sfn $(FIXTURE_PREFIX)/lib/mono/4.5 $@

$(FIXTURES)/%/Sample.exe: $(FIXTURE_SOURCES)/Sample.cs
	@mkdir -p $(@D)
	$(FIXTURE_PREFIX)/bin/mcs -unsafe -langversion:7.2 -debug -out:$@ $<

$(FIXTURES)/mono-6.12/portable/Sample.exe $(FIXTURES)/mono-6.12/embedded/Sample.exe: \
		$(FIXTURES)/mono-6.12/%/Sample.exe: $(FIXTURE_SOURCES)/Sample.cs
	@mkdir -p $(@D)
	$(FIXTURE_PREFIX)/bin/csc -nologo -unsafe -debug:$* -out:$@ $<

$(FIXTURES)/%.exe.so: $(FIXTURES)/%.exe
	$(FIXTURE_MONO) --aot $< > /dev/null

$(FIXTURES)/%.full.so: $(FIXTURES)/%.exe
	$(FIXTURE_MONO) --aot=full,outfile=$@ $< > /dev/null

$(FIXTURES)/%.stripped.so: $(FIXTURES)/%.exe.so
	strip -o $@ $<

$(FIXTURES)/%.exe.assembly: $(FIXTURES)/%.exe $(FIXTURES)/Oracle.exe
	$(ORACLE) assembly $< > $@

$(FIXTURES)/%.exe.aot: $(FIXTURES)/%.exe $(FIXTURES)/%.exe.so $(FIXTURES)/Oracle.exe
	$(ORACLE) aot $< $(abspath $<.so) 1 > $@

$(FIXTURES)/%.exe.lines: $(FIXTURES)/%.exe $(FIXTURES)/Oracle.exe
	$(DEBUG_ORACLE) lines $< 1 > $@

$(FIXTURES)/mono-6.12/mscorlib.dll.lines: $(FIXTURES)/Oracle.exe
	@mkdir -p $(@D)
	$(DEBUG_ORACLE) lines $(FIXTURE_PREFIX)/lib/mono/4.5/mscorlib.dll $(FIXTURE_STRIDE) > $@
