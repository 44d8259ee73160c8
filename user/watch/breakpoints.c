#include "watch/breakpoints.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/strbuf.h"
#include "base/units.h"
#include "kernel/proc.h"
#include "memory/live.h"
#include "method_match.h"
#include "watch/subject.h"

#define SCAN_PAUSE_MIN_NS (100 * NS_PER_MS)
#define SCAN_PAUSE_FACTOR 20 /* times the last scan's length */
#define PLACE_TRIES 4
#define CANDIDATES_MAX 4096
#define SURPLUS_NAMED 3

struct candidate {
	uint64_t address, name_hash;
	struct breakpoint breakpoint;
	bool is_placed;
};

struct search {
	struct method_visitor visitor;
	const struct engine_view *view;
	VEC(struct candidate) candidates;
	size_t count;
	uint64_t matched; /* a bit for each rule */
};

static void search_visit(struct method_visitor *visitor, const struct compiled_method *method)
{
	struct search *search = (struct search *)visitor;
	const struct engine_view *view = search->view;
	struct method_match match =
		method_match(view->rules, view->rule_count, method->class_name, method->method);

	search->matched |= match.rules;
	if ((!match.is_selected && !match.triggers) || search->count++ >= CANDIDATES_MAX)
		return;

	struct candidate candidate = { method->entry,
				       XXH3_64bits(method->name, strlen(method->name)),
				       { method->guard_address, method->guard, 0, match.is_selected,
					 "" },
				       false };
	for (size_t i = 0; i < view->rule_count; i++)
		candidate.breakpoint.triggers |=
			match.triggers >> i & 1 ? view->rule_triggers[i] : 0;
	snprintf(candidate.breakpoint.name, sizeof(candidate.breakpoint.name), "%s", method->name);
	vec_push(&search->candidates, candidate);
}

static void links_close(fd_list *links)
{
	vec_foreach(link, links)
		close(*link);
	vec_deinit(links);
}

static int table_set(const struct subject *subject, uint64_t address,
		     const struct breakpoint *breakpoint)
{
	int map = kernel_trace_maps(subject->context->kernel).breakpoints;
	struct breakpoint_key key = { subject->process.head.process_key, address };

	return breakpoint ? bpf_map_update_elem(map, &key, breakpoint, BPF_ANY)
			  : bpf_map_delete_elem(map, &key);
}

static void placed_remove(struct placed_breakpoint *placed, const struct subject *subject)
{
	links_close(&placed->links);
	if (placed->address)
		table_set(subject, placed->address, NULL);
	placed->address = 0;
}

/* Returns -EAGAIN if a thread started meanwhile, which may or may not have inherited it. */
static int links_open(fd_list *links, const struct subject *subject, uint64_t address)
{
	pid_list before = { 0 }, after = { 0 };
	int err = 0;

	proc_list_threads(subject->proc_fd, &before);
	for (size_t i = 0; i < before.count && !err; i++) {
		int link = kernel_attach_breakpoint(subject->context->kernel, before.items[i],
						    address);

		if (link >= 0 && proc_thread_lives(subject->proc_fd, before.items[i]))
			vec_push(links, link);
		else if (link >= 0)
			close(link);
		else if (link != -ESRCH)
			err = link;
	}
	/* The kernel lists them by age. */
	proc_list_threads(subject->proc_fd, &after);
	if (!err && after.count) {
		err = -EAGAIN;
		vec_foreach(tid, &before)
			err = *tid == after.items[after.count - 1] ? 0 : err;
	}
	vec_deinit(&before);
	vec_deinit(&after);
	return err;
}

static void breakpoints_tell_placed(struct breakpoints *breakpoints, const struct subject *subject,
				    const struct candidate *candidate, bool may_lack_threads)
{
	vec_foreach(hash, &breakpoints->told_names)
		if (*hash == candidate->name_hash)
			return;
	vec_push(&breakpoints->told_names, candidate->name_hash);
	log_line("process %u: a breakpoint is on %s%s", subject->process.pid,
		 candidate->breakpoint.name,
		 may_lack_threads ? ", but not in all threads that started just now" : "");
}

static void placed_add(struct breakpoints *breakpoints, struct placed_breakpoint *placed,
		       const struct subject *subject, struct candidate *candidate)
{
	int err = table_set(subject, candidate->address, &candidate->breakpoint) ?: -EAGAIN;

	*placed = (struct placed_breakpoint){ candidate->address, candidate->name_hash, {} };
	for (int try = 0; try < PLACE_TRIES && err == -EAGAIN; try++) {
		links_close(&placed->links);
		err = links_open(&placed->links, subject, candidate->address);
	}
	candidate->is_placed = !err || err == -EAGAIN;
	if (candidate->is_placed)
		return breakpoints_tell_placed(breakpoints, subject, candidate, err);
	placed_remove(placed, subject);
	if (!breakpoints->has_told_failure)
		log_line("process %u: no breakpoint can be set on %s: %s", subject->process.pid,
			 candidate->breakpoint.name,
			 err == -ENOSPC ? "a debugger or another watcher has the slots"
					: strerror(-err));
	breakpoints->has_told_failure = true;
}

static void placed_review(struct placed_breakpoint *placed, const struct subject *subject,
			  struct search *search)
{
	vec_foreach(candidate, &search->candidates) {
		if (candidate->address != placed->address)
			continue;
		candidate->is_placed = !table_set(subject, placed->address, &candidate->breakpoint);
		if (candidate->is_placed)
			return;
	}
	placed_remove(placed, subject);
}

/* A method that was recompiled keeps its slot. A trigger's method comes before a pattern's. */
static struct candidate *search_choose(struct search *search, uint64_t last_name_hash)
{
	struct candidate *best = NULL;

	vec_foreach(candidate, &search->candidates) {
		if (candidate->is_placed)
			continue;
		if (candidate->name_hash == last_name_hash)
			return candidate;
		if (!best || (candidate->breakpoint.triggers && !best->breakpoint.triggers))
			best = candidate;
	}
	return best;
}

static void breakpoints_tell_surplus(struct breakpoints *breakpoints, const struct subject *subject,
				     const struct search *search)
{
	size_t surplus = search->count - MIN(search->count, BREAKPOINTS_MAX), named = 0;
	struct strbuf names = { 0 };

	if (surplus <= 2 * breakpoints->told_surplus)
		return;
	vec_foreach(candidate, &search->candidates)
		if (!candidate->is_placed && named++ < SURPLUS_NAMED)
			strbuf_add(&names, "%s%s", names.length ? "; " : "",
				   candidate->breakpoint.name);
	log_line("process %u: the %d slots are taken, so %zu more method%s not traced: %s%s",
		 subject->process.pid, BREAKPOINTS_MAX, surplus, surplus == 1 ? " is" : "s are",
		 names.text, surplus > SURPLUS_NAMED ? "; ..." : "");
	breakpoints->told_surplus = surplus;
}

static void breakpoints_scan(struct breakpoints *breakpoints, const struct subject *subject,
			     const struct engine_view *view)
{
	cleanup(closep) int thread_fd = proc_open_thread(subject->proc_fd);
	cleanup(live_memory_deinit) struct live_memory live = { .fd = -1 };
	struct search search = { .visitor.visit = search_visit, .view = view };
	struct runtime *runtime = subject->attachment.runtime;

	if (live_memory_init(thread_fd, &live))
		return;
	runtime->ops->list_methods(runtime, &live.memory, &search.visitor);
	for (size_t i = 0; i < view->rule_count; i++)
		if (search.matched >> i & 1)
			engine_note_match(subject->context->engine, &view->rules[i]);
	for (int i = 0; i < BREAKPOINTS_MAX; i++)
		placed_review(&breakpoints->placed[i], subject, &search);
	for (int i = 0; i < BREAKPOINTS_MAX; i++) {
		struct placed_breakpoint *placed = &breakpoints->placed[i];
		struct candidate *candidate =
			placed->address ? NULL : search_choose(&search, placed->name_hash);

		if (candidate)
			placed_add(breakpoints, placed, subject, candidate);
	}
	breakpoints_tell_surplus(breakpoints, subject, &search);
	vec_deinit(&search.candidates);
}

void breakpoints_reset(struct breakpoints *breakpoints, const struct subject *subject)
{
	for (int i = 0; i < BREAKPOINTS_MAX; i++)
		placed_remove(&breakpoints->placed[i], subject);
	vec_deinit(&breakpoints->told_names);
	*breakpoints = (struct breakpoints){ 0 };
}

uint64_t breakpoints_tend(struct breakpoints *breakpoints, const struct subject *subject,
			  const struct engine_view *view)
{
	const struct runtime *runtime = subject->attachment.runtime;
	uint64_t start_ns = clock_now_ns();

	if (!view->rule_count || !runtime) {
		breakpoints_reset(breakpoints, subject);
		return UINT64_MAX;
	}
	if (!breakpoints->has_told_limits)
		log_line("process %u: methods are traced by %d hardware breakpoints, which miss "
			 "exits, "
			 "arguments, %s%s",
			 subject->process.pid, BREAKPOINTS_MAX, runtime->ops->breakpoint_misses,
			 runtime->ops->takes_hook ? "; 'jitscope run' sees them all" : "");
	breakpoints->has_told_limits = true;
	if (start_ns < breakpoints->scan_ns)
		return breakpoints->scan_ns;
	if (!subject->attachment.code_is_known)
		return UINT64_MAX;
	breakpoints_scan(breakpoints, subject, view);

	uint64_t end_ns = clock_now_ns();
	breakpoints->scan_ns =
		end_ns +
		MIN(MAX(SCAN_PAUSE_MIN_NS, SCAN_PAUSE_FACTOR * (end_ns - start_ns)), 5 * NS_PER_S);
	return breakpoints->scan_ns;
}
