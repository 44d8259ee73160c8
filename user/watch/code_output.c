#include "watch/code_output.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "kernel/proc.h"
#include "perf/jitdump.h"

#define MAP_PAUSE_MIN_NS (100 * NS_PER_MS)
#define MAP_PAUSE_FACTOR 20 /* times as long as the last write took */
#define SUSPEND_MIN_NS (10 * NS_PER_MS)

int export_context_init(const struct export_options *options, struct export_context *ret)
{
	*ret = (struct export_context){ .options = *options, .dump_dir_fd = -1 };
	if (!options->dump_dir)
		return 0;
	ret->dump_dir_fd = folder_make(options->dump_dir, 0755);

	int err = ret->dump_dir_fd < 0 ? ret->dump_dir_fd : atomic_file_probe(ret->dump_dir_fd);
	if (err == -ENOSPC || err == -EDQUOT)
		return 0; /* Each process's loss is announced, and its crashes are still reported.
			   */
	return err ? log_errno(err, "cannot write jitdump files in %s", options->dump_dir) : 0;
}

void export_context_deinit(struct export_context *context)
{
	if (context->options.dump_dir)
		closep(&context->dump_dir_fd);
}

static uint64_t output_perf_time(const struct code_output *output, uint64_t time_ns)
{
	return time_ns > output->suspended_ns ? time_ns - output->suspended_ns : 1;
}

static char *output_map_path(const struct code_output *output)
{
	return xasprintf(SYMBOL_MAP_FOLDER "/" SYMBOL_MAP_NAME, output->process->pid);
}

char *code_output_path(const struct code_output *output)
{
	const char *dir = output->context->options.dump_dir;

	return dir ? xasprintf("%s/" JITDUMP_NAME, dir, output->process->pid)
		   : output_map_path(output);
}

static void output_give_up_dump(struct code_output *output, int err)
{
	cleanup(freep) char *path = code_output_path(output);

	output->dump_is_open = false;
	if (err == -EBUSY) {
		log_line("%s is left to the other watcher that is writing it", path);
		output->is_left_to_another = true;
	} else if (err == DUMP_AT_LIMIT) {
		log_line("%s has reached its limit of %s, so later code is left out; raise "
			 "--jitdump-limit",
			 path, units_bytes(output->context->options.dump_limit).text);
	} else {
		log_errno(err, "later code is left out of %s, which cannot be written", path);
		output->context->has_failed = true;
	}
}

void code_output_init(struct export_context *context, const struct rec_process *process,
		      int proc_fd, uint64_t attached_ns, struct code_output *ret)
{
	cleanup(closep) int thread_fd = proc_open_thread(proc_fd);
	struct proc_status status = { 0 };

	proc_read_status(thread_fd, &status);
	*ret = (struct code_output){ .context = context,
				     .process = process,
				     .proc_fd = proc_fd,
				     .owner = status.uid,
				     .suspended_ns = clock_suspended_ns(),
				     .dump.fd = -1,
				     .map_is_open = context->options.wants_map };
	symbol_map_init(&ret->map);
	if (!context->options.dump_dir)
		return;

	int err = dump_writer_init(context->dump_dir_fd, process->pid,
				   output_perf_time(ret, attached_ns), context->options.dump_limit,
				   &ret->dump);
	ret->dump_is_open = true;
	if (err)
		output_give_up_dump(ret, err);
	else if (ret->dump.older)
		log_line("an earlier watcher's dump is now %s/" JITDUMP_OLDER_NAME,
			 context->options.dump_dir, process->pid, ret->dump.older);
}

void code_output_deinit(struct code_output *output)
{
	if (output->dump_is_open)
		dump_writer_close(&output->dump, output_perf_time(output, clock_now_ns()));
	dump_writer_deinit(&output->dump);
	symbol_map_deinit(&output->map);
}

static void output_check_dump(struct code_output *output, uint64_t time_ns)
{
	if (!output->dump.error)
		return;
	dump_writer_close(&output->dump, output_perf_time(output, time_ns));
	output_give_up_dump(output, output->dump.error);
}

/* Precompiled code comes first and in bulk, and must leave room for the code that has no file. */
static bool output_has_room(struct code_output *output, const struct code_record *code)
{
	const struct dump_writer *dump = &output->dump;

	if (code->kind != CODE_IN_FILE ||
	    dump->size + dump->pending.size + code->size < dump->limit / 2)
		return true;
	if (!output->skips_files)
		log_line("process %u: further precompiled methods are left out, since its dump is "
			 "half full; raise --jitdump-limit",
			 dump->pid);
	output->skips_files = true;
	return false;
}

void code_output_add(struct code_output *output, const struct code_record *code)
{
	if (output->dump_is_open && output_has_room(output, code)) {
		dump_writer_add(&output->dump, code, output_perf_time(output, code->time_ns));
		output_check_dump(output, code->time_ns);
	}
	/* Profilers use a map only for code that has no file. */
	if (output->map_is_open && code->kind != CODE_IN_FILE) {
		size_t refused = output->map.code.refused;

		symbol_map_add(&output->map, code);
		output->map_pending[code->kind] += output->map.code.refused == refused;
	}
}

static void output_write_map(struct code_output *output)
{
	uint64_t start_ns = clock_now_ns();
	int err = symbol_map_write(&output->map, output->process->pid, output->proc_fd,
				   output->owner);
	uint64_t end_ns = clock_now_ns();
	cleanup(freep) char *path = output_map_path(output);

	output->map_due_ns = end_ns + MAX(MAP_PAUSE_FACTOR * (end_ns - start_ns), MAP_PAUSE_MIN_NS);
	output->map_is_open = !err;
	if (!err) {
		memcpy(output->map_counts, output->map_pending, sizeof(output->map_counts));
	} else if (err == -EBUSY) {
		log_line("%s is left to the process, which writes it itself", path);
		output->is_left_to_another |= !output->context->options.dump_dir;
	} else {
		log_errno(err, "later code is left out of %s, which cannot be written", path);
		output->context->has_failed = true;
	}
}

void code_output_flush(struct code_output *output, bool is_last)
{
	uint64_t suspended_ns = clock_suspended_ns();

	/* Any smaller change is an error of reading, which could swap two records' times. */
	if (suspended_ns > output->suspended_ns + SUSPEND_MIN_NS)
		output->suspended_ns = suspended_ns;
	if (output->dump_is_open) {
		dump_writer_flush(&output->dump);
		output_check_dump(output, clock_now_ns());
	}
	if (output->map_is_open && output->map.has_changed &&
	    (is_last || clock_now_ns() >= output->map_due_ns))
		output_write_map(output);
}

uint64_t code_output_count(const struct code_output *output, enum code_kind kind)
{
	return output->context->options.dump_dir ? output->dump.counts[kind]
						 : output->map_counts[kind];
}
