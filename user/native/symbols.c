#include "native/symbols.h"

#include <stdbool.h>

#include "base/alloc.h"

#define STRETCH_BYTES 0x4000
#define CHAINS 2048

struct symbol {
	uint64_t start;
	uint32_t size;
	uint32_t next; /* in its chain; 0 ends that */
};

/*
 * A report asks for too few addresses to repay sorting. So each symbol is chained to the stretch of
 * addresses that it starts in; one that is longer than a stretch, to `long_chain`.
 */
struct symbols {
	Dwfl_Module *module;
	uint32_t chains[CHAINS];
	uint32_t long_chain;
	struct symbol items[]; /* as the table numbers them */
};

static size_t chain_of(uint64_t address)
{
	return address / STRETCH_BYTES % CHAINS;
}

struct symbols *symbols_new(Dwfl_Module *module)
{
	int count = dwfl_module_getsymtab(module);
	struct symbols *symbols =
		xzalloc(sizeof(*symbols) + (count > 0 ? count : 0) * sizeof(*symbols->items));

	symbols->module = module;
	for (int i = count - 1; i > 0; i--) {
		GElf_Addr start;
		GElf_Sym symbol;

		if (!dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL))
			continue;

		int type = GELF_ST_TYPE(symbol.st_info);
		if (symbol.st_shndx == SHN_UNDEF || symbol.st_size > UINT32_MAX ||
		    type == STT_SECTION || type == STT_FILE || type == STT_TLS)
			continue;

		uint32_t *chain = symbol.st_size > STRETCH_BYTES
					  ? &symbols->long_chain
					  : &symbols->chains[chain_of(start)];
		symbols->items[i] = (struct symbol){ start, symbol.st_size, *chain };
		*chain = i;
	}
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	free(symbols);
}

struct candidate {
	const char *name;
	GElf_Sym symbol;
	uint64_t start;
};

static int binding_rank(const struct candidate *candidate)
{
	int binding = GELF_ST_BIND(candidate->symbol.st_info);

	return binding == STB_GLOBAL ? 2 : binding == STB_WEAK;
}

/* Of a function's aliases, the one that it exports is the one that people know. */
static bool candidate_beats(const struct candidate *a, const struct candidate *b)
{
	if (!a->symbol.st_size != !b->symbol.st_size)
		return a->symbol.st_size;
	if (binding_rank(a) != binding_rank(b))
		return binding_rank(a) > binding_rank(b);
	return a->start != b->start ? a->start > b->start : a->symbol.st_size < b->symbol.st_size;
}

static void chain_search(const struct symbols *symbols, uint32_t first, uint64_t address,
			 struct candidate *best)
{
	for (uint32_t i = first; i; i = symbols->items[i].next) {
		const struct symbol *at = &symbols->items[i];
		struct candidate found;

		/* The nearest symbol of a stripped file is as likely as not another function. */
		if (address - at->start >= at->size && address != at->start)
			continue;
		found.name = dwfl_module_getsym_info(symbols->module, (int)i, &found.symbol,
						     &found.start, NULL, NULL, NULL);
		if (found.name && *found.name && (!best->name || candidate_beats(&found, best)))
			*best = found;
	}
}

const char *symbols_find(const struct symbols *symbols, uint64_t address, uint64_t *ret_start)
{
	struct candidate best = { 0 };

	chain_search(symbols, symbols->chains[chain_of(address)], address, &best);
	chain_search(symbols, symbols->chains[chain_of(address - STRETCH_BYTES)], address, &best);
	chain_search(symbols, symbols->long_chain, address, &best);
	if (best.name)
		*ret_start = best.start;
	return best.name;
}
