#include "perf/replay.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "perf/dump_choice.h"

/* A dump dates code back to its process's start, which is a moment before perf sees the fork. */
#define FORK_SLACK_NS NS_PER_S

struct player {
	struct replay *replay;
	struct dump_search search;
};

static void keep(void *entry)
{
	(void)entry;
}

static struct profiled *player_find(const struct player *player, uint32_t pid)
{
	struct profiled *process;

	HASH_FIND(hh, player->replay->processes, &pid, sizeof(pid), process);
	if (process)
		return process;
	process = xzalloc(sizeof(*process));
	*process = (struct profiled){ .pid = pid,
				      .code.free_entry = keep,
				      .generated.free_entry = free,
				      .low = UINT64_MAX,
				      .epoch = 1 };
	HASH_ADD(hh, player->replay->processes, pid, sizeof(pid), process);

	int err = dump_choose(&player->search, pid, &process->dump);
	process->has_dump = !err;
	player->replay->has_bad_dump |= err && err != -ENOENT;
	return process;
}

static void process_advance(struct profiled *process, uint64_t time_ns)
{
	const struct jitdump *dump = &process->dump;

	for (; process->next_load < dump->loads.count &&
	       dump->loads.items[process->next_load].time_ns <= time_ns;
	     process->next_load++) {
		struct code_range *range = &dump->loads.items[process->next_load].range;

		code_map_add(&process->code, range);
		process->low = MIN(process->low, range->start);
		process->high = MAX(process->high, range->end);
	}
}

static bool process_meet(struct profiled *process, uint64_t address, const struct event *sample)
{
	struct load *load = address >= process->low && address < process->high
				    ? (struct load *)code_map_find(&process->code, address)
				    : NULL;

	if (!load || load->mapped_in == process->epoch)
		return load;
	if (!load->mapped_in)
		vec_push(&process->met, load);
	load->mapped_in = process->epoch;
	vec_push(&process->hits, (struct hit){ load, sample, process->epoch });
	return true;
}

/* Any word may be a caller. One that is not only has perf told of code that was there anyway. */
static void process_see_sample(struct profiled *process, const struct sample_record *sample,
			       const struct event *event)
{
	uint64_t word;

	process_advance(process, event->time_ns);
	if (process_meet(process, sample->ip, event)) {
		process->named++;
		process->early += event->time_ns < process->dump.begun_ns;
		process->late += event->time_ns > process->dump.closed_ns;
	} else {
		process->unnamed += code_map_find(&process->generated, sample->ip) != NULL;
	}
	for (size_t at = 0; process->code.count && at + sizeof(word) <= sample->rest_size;
	     at += sizeof(word)) {
		memcpy(&word, sample->rest + at, sizeof(word));
		process_meet(process, word, event);
	}
	if (event->time_ns <= process->renamed_ns)
		process->epoch++;
}

static void ranges_add(struct code_map *ranges, uint64_t start, uint64_t end)
{
	struct code_range range = { .start = start, .end = end };

	if (start < end)
		code_map_add(ranges, xmemdup(&range, sizeof(range)));
}

/* Of one that `cut` overlaps in part, the rest stays. */
static void ranges_cut(struct code_map *ranges, const struct code_range *cut)
{
	uint64_t start = (code_map_find(ranges, cut->start) ?: cut)->start;
	uint64_t end = (code_map_find(ranges, cut->end - 1) ?: cut)->end;

	code_map_clear(ranges, cut);
	ranges_add(ranges, start, cut->start);
	ranges_add(ranges, cut->end, end);
}

static void process_see_mapping(struct profiled *process, const struct mapping_record *mapping,
				const struct event *event, bool has_stacks)
{
	struct code_range range = { .start = mapping->start, .end = mapping->end };

	if (has_stacks && process->has_dump)
		vec_push(&process->mappings, (struct address_range){ range.start, range.end });
	if (!mapping->is_code)
		return;
	process->epoch++;
	if (mapping->is_dotnet) {
		vec_push(&process->renamings,
			 (struct renaming){ { range.start, range.end }, event });
		process->renamed_ns = event->time_ns + RENAME_DELAY_NS;
	}
	ranges_cut(&process->generated, &range);
	if (mapping->is_anonymous)
		return ranges_add(&process->generated, range.start, range.end);
	process_advance(process, event->time_ns);
	code_map_clear(&process->code, &range);
}

/* The pid is another process's from here on, so a dump that ended earlier is not of it. */
static void process_see_fork(struct profiled *process, uint64_t time_ns)
{
	process->epoch++;
	if (time_ns < process->dump.last_ns + FORK_SLACK_NS)
		return;
	process->next_load = process->dump.loads.count;
	code_map_deinit(&process->code);
}

void replay_init(const struct recording *recording, int dump_dir_fd, const char *dump_dir,
		 struct progress *progress, struct replay *ret)
{
	struct player player = { ret, { .dir_fd = dump_dir_fd, .dir = dump_dir } };
	struct mapping_record mapping;
	struct sample_record sample;
	uint32_t pid;

	*ret = (struct replay){ 0 };
	/* What perf says of the mappings that were there before it has the time 0. */
	vec_foreach(event, &recording->events) {
		if (player.search.first_ns <= RENAME_DELAY_NS)
			player.search.first_ns = event->time_ns;
		player.search.last_ns = event->time_ns;
	}
	vec_foreach(event, &recording->events) {
		if (event_read_sample(recording, event, &sample))
			process_see_sample(player_find(&player, sample.pid), &sample, event);
		else if (event_read_mapping(recording, event, &mapping))
			process_see_mapping(player_find(&player, mapping.pid), &mapping, event,
					    recording->has_stacks);
		else if (event_read_fork(recording, event, &pid))
			process_see_fork(player_find(&player, pid), event->time_ns);
		progress_set(progress, "matching samples", event - recording->events.items,
			     recording->events.count);
	}
}

void replay_deinit(struct replay *replay)
{
	hash_drain(process, replay->processes) {
		code_map_deinit(&process->code);
		code_map_deinit(&process->generated);
		vec_deinit(&process->hits);
		vec_deinit(&process->met);
		vec_deinit(&process->mappings);
		vec_deinit(&process->renamings);
		jitdump_deinit(&process->dump);
		free(process);
	}
}
