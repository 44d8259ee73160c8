#include "runtime/coreclr/sites.h"

#include "runtime/coreclr/build.h"

#define THROW_SITES_MAX 2

static void add_site(struct clr_build *build, enum clr_site site, enum site_verdict verdict,
		     uint16_t entry)
{
	vec_push(&build->common.sites,
		 (struct probe_site){ .address = build->site[site],
				      .purpose = site,
				      .entry = entry,
				      .arg = 1,
				      .verdict = verdict,
				      .touches_code = site == CLR_SITE_CODE_ADDED });
}

/* The first function that calls `function`. */
static uint64_t find_caller(struct binary *binary, uint64_t function)
{
	struct instruction use = { 0 };

	return binary_next_use(binary, function, &use) && use.form == INSN_CALL
		       ? binary_function_entry(binary, use.address)
		       : 0;
}

/* By these a stack shows why the runtime aborts. */
static void find_aborts(struct binary *binary, struct clr_build *build)
{
	struct instruction use = { 0 };
	size_t count = 0;

	while (count < UNHANDLED_CALLS_MAX &&
	       binary_next_use(binary, build->site[CLR_SITE_UNHANDLED], &use))
		if (use.form == INSN_CALL)
			build->unhandled_calls[count++] = use.address;
	build->fatal_start =
		find_caller(binary, find_caller(binary, build->site[CLR_SITE_FATAL_ERROR]));
	build->fatal_end = code_walk_from(binary, build->fatal_start).end;
}

void clr_find_sites(struct binary *binary, struct runtime_build *common)
{
	struct clr_build *build = (struct clr_build *)common;

	find_aborts(binary, build);
	if (build->site[CLR_SITE_CODE_ADDED])
		add_site(build, CLR_SITE_CODE_ADDED, SITE_SILENT, RECIPE_NONE);
	for (int i = 0; i < CLR_SITE_FATAL_COUNT; i++)
		build->lacks |= build->site[i] ? 0 : CLR_LACKS_DEATHS;
	if (build->lacks & CLR_LACKS_DEATHS)
		return;
	add_site(build, CLR_SITE_UNHANDLED, SITE_FATAL, RECIPE_NONE);
	add_site(build, CLR_SITE_FATAL_ERROR, SITE_FATAL_OF_EITHER,
		 build->recipe[CLR_RECIPE_MESSAGE]);
	add_site(build, CLR_SITE_STACK_OVERFLOW, SITE_FATAL_OF_FAULT, RECIPE_NONE);
}

static struct probe_site *build_code_site(struct runtime_build *common)
{
	vec_foreach(site, &common->sites)
		if (site->touches_code)
			return site;
	return NULL;
}

void clr_follow_code(struct binary *binary, struct runtime_build *common)
{
	struct probe_site *site = build_code_site(common);

	(void)binary;
	if (!site)
		return;
	site->verdict = SITE_ROUTINE;
	site->entry = ((struct clr_build *)common)->recipe[CLR_RECIPE_NEW_CODE];
}

/* The function that clears the global which names the thread that has suspended the others. */
static uint64_t find_resume(struct binary *binary, const struct clr_build *build)
{
	uint64_t found = 0;

	for (struct instruction use = { 0 };
	     binary_next_use(binary, build->layout.suspender, &use);) {
		struct code_walk walk = code_walk_from(binary, use.address + use.length);

		if (use.form != INSN_ADDRESS_GLOBAL ||
		    !code_walk_find(&walk, INSN_CLEAR_FIELD, 1) || walk.insn.target)
			continue;
		if (found)
			return 0;
		found = binary_function_entry(binary, use.address);
	}
	return found;
}

static void add_pause_sites(struct binary *binary, struct clr_build *build)
{
	uint64_t suspend = build->site[CLR_SITE_SUSPEND], resume = find_resume(binary, build);

	if (!suspend || !resume || suspend == resume) {
		build->lacks |= CLR_LACKS_PAUSES;
		return;
	}
	runtime_build_add_silent_site(
		&build->common, binary,
		(struct probe_site){ .address = suspend,
				     .role = ROLE_PAUSE_BEGIN,
				     .entry = build->recipe[CLR_RECIPE_NOTHING] });
	runtime_build_add_silent_site(
		&build->common, binary,
		(struct probe_site){ .address = resume,
				     .role = ROLE_PAUSE_END,
				     .entry = build->recipe[CLR_RECIPE_GC_EVENT] });
}

/*
 * Each comes after the instruction that counts an exception, on whose lock prefix Linux puts no
 * probe. .NET 8 has one for managed frames and one for the runtime's own.
 */
static void add_throw_sites(struct binary *binary, struct clr_build *build)
{
	size_t count = 0, expected = build->major == 8 ? THROW_SITES_MAX : 1;
	uint64_t sites[THROW_SITES_MAX];

	for (struct instruction use = { 0 };
	     binary_next_use(binary, build->total[CLR_TOTAL_EXCEPTIONS], &use);) {
		if (use.form != INSN_COUNT_GLOBAL)
			continue;

		struct code_walk walk = code_walk_from(binary, use.address + use.length);
		if (count == expected || !code_walk_next(&walk))
			return;
		sites[count++] = walk.insn.address;
	}
	for (size_t i = 0; count == expected && i < count; i++)
		vec_push(&build->common.sites,
			 (struct probe_site){ .address = sites[i],
					      .purpose = POINT_THROW,
					      .entry = build->recipe[CLR_RECIPE_THROW_EVENT],
					      .verdict = SITE_SILENT,
					      .role = ROLE_EVENT,
					      .wanted_by = POINT_BIT(POINT_THROW) });
}

void clr_follow_events(struct binary *binary, struct runtime_build *common)
{
	struct clr_build *build = (struct clr_build *)common;

	add_pause_sites(binary, build);
	add_throw_sites(binary, build);
	runtime_build_add_silent_site(
		common, binary,
		(struct probe_site){ .address = build->site[CLR_SITE_CODE_ADDED],
				     .purpose = POINT_CODE_LOAD,
				     .role = ROLE_EVENT,
				     .entry = build->recipe[CLR_RECIPE_CODE_EVENT] });
}

void clr_follow_compilations(struct binary *binary, struct runtime_build *common)
{
	struct probe_site *site = build_code_site(common);

	(void)binary;
	if (site)
		site->role = ROLE_COMPILED;
}
