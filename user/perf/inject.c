#include "perf/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "kernel/kernel.h"
#include "perf/image.h"
#include "perf/tool.h"

#define CACHE_BATCH_BYTES 65536
#define PROCESSES_TOLD_MAX 20

/* The kernel's name for a BPF function has a tag of 16 digits before the function's own. */
#define PROGRAM_PREFIX "bpf_prog_"
#define PROGRAM_NAME_OFFSET (strlen(PROGRAM_PREFIX) + 17)

/* perf takes any file whose path starts like this for a perf map. */
#define MAP_PREFIX "/tmp/perf-"

struct job {
	const struct injection *injection;
	struct progress progress;
	struct recording recording;
	struct replay replay;
	char *folder; /* absolute, once it has been made */
	int folder_fd;
	VEC(char *) image_paths;
	VEC(struct new_mapping) mappings;
};

static void job_deinit(struct job *job)
{
	vec_deinit(&job->mappings);
	vec_foreach(path, &job->image_paths)
		free(*path);
	vec_deinit(&job->image_paths);
	closep(&job->folder_fd);
	free(job->folder);
	replay_deinit(&job->replay);
	recording_deinit(&job->recording);
}

static bool output_is_stream(const char *output)
{
	struct stat status;

	return strcmp(output, STANDARD_STREAM) == 0 ||
	       (stat(output, &status) == 0 && !S_ISREG(status.st_mode));
}

/* In a shared folder, another user could choose what root writes over, or what its perf reads. */
static bool owner_is_trusted(const struct stat *status)
{
	return status->st_uid == 0 || status->st_uid == geteuid();
}

static int output_check_link(const char *output)
{
	struct stat status;

	if (lstat(output, &status) || !S_ISLNK(status.st_mode) || owner_is_trusted(&status))
		return 0;
	return log_fail(-EPERM, "%s is another user's link; give -o another name", output);
}

static char *injection_folder(const char *output)
{
	return xasprintf("%s.jit", output_is_stream(output) ? "perf.data" : output);
}

static int job_open_folder(struct job *job)
{
	cleanup(freep) char *folder = injection_folder(job->injection->output);

	if (job->folder)
		return 0;

	bool is_new = mkdir(folder, 0700) == 0;
	job->folder_fd = !is_new && errno != EEXIST
				 ? -1
				 : open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	cleanup(freep) char *real = job->folder_fd < 0 ? NULL : realpath(folder, NULL);
	struct stat status;
	if (!real || fstat(job->folder_fd, &status))
		return log_errno(-errno, "cannot make the folder %s", folder);
	/* A file system may give what is made in it to another user, so only an older one counts.
	 */
	if (!is_new && !owner_is_trusted(&status))
		return log_fail(-EPERM, "the folder %s is another user's; give -o another name",
				folder);
	job->folder = xasprintf("%s%s", text_starts_with(real, MAP_PREFIX) ? "/." : "", real);
	return 0;
}

/* Its name has its id, so that an earlier recording's images stay as they are. */
static int job_write_image(struct job *job, uint32_t pid, struct code_image *image)
{
	cleanup(draft_deinit) struct draft draft = { .fd = -1 };
	int err = draft_init(job->folder_fd, &draft) ?: image_write(image, draft.fd);
	uint64_t id = 0;

	for (size_t i = 0; i < 5; i++)
		id = id << 8 | image->build_id[i];
	image->path = xasprintf("%s/jitted-%u-%010jx.so", job->folder, pid, (uintmax_t)id);
	err = err ?: draft_publish(&draft, text_basename(image->path));
	return err ? log_errno(err, "cannot write in %s", job->folder) : 0;
}

static void job_add_mapping(struct job *job, uint32_t pid, const struct code_image *image,
			    struct address_range range, const struct event *sample)
{
	vec_push(&job->mappings, (struct new_mapping){ .pid = pid,
						       .start = range.start,
						       .size = range.end - range.start,
						       .offset = range.start - image->base,
						       .path = image->path,
						       .before = sample });
	memcpy(job->mappings.items[job->mappings.count - 1].build_id, image->build_id,
	       BUILD_ID_BYTES);
}

static int job_add_process(struct job *job, struct profiled *process)
{
	cleanup(image_list_deinit) image_list images = { 0 };
	int err = process->met.count ? job_open_folder(job) : 0;

	if (!images_plan(process, job->recording.has_stacks, &images))
		log_line("process %u: some call graphs will end early, since no addresses near its "
			 "code are free for unwind tables",
			 process->pid);
	vec_foreach(image, &images) {
		err = err ?: job_write_image(job, process->pid, image);
		progress_set(&job->progress, "writing code", image - images.items, images.count);
	}
	if (err || !images.items)
		return err;
	vec_foreach(hit, &process->hits) {
		struct code_image *image = &images.items[hit->load->image];

		if (image->head_size && image->mapped_in != hit->epoch)
			job_add_mapping(job, process->pid, image,
					(struct address_range){ image->base,
								image->base + image->head_size },
					hit->sample);
		image->mapped_in = hit->epoch;
		job_add_mapping(
			job, process->pid, image,
			(struct address_range){ hit->load->range.start, hit->load->range.end },
			hit->sample);
	}
	vec_foreach(image, &images)
		vec_push(&job->image_paths, take_ptr(image->path));
	return 0;
}

/*
 * perf 6.1 dies if it looks for the line of a sample in a file that it cannot open, as it would for
 * one in a stub of .NET. For a name in brackets it does not look.
 */
static void job_rename_dotnet_code(struct job *job, const struct profiled *process)
{
	vec_foreach(renaming, &process->renamings)
		vec_push(&job->mappings,
			 (struct new_mapping){ .pid = process->pid,
					       .start = renaming->range.start,
					       .size = renaming->range.end - renaming->range.start,
					       .path = "[anon:dotnet]",
					       .before = renaming->mapping,
					       .delay_ns = RENAME_DELAY_NS });
}

/* The same goes for a BPF program, and only jitscope puts those into its targets' samples. */
static void job_rename_own_programs(struct job *job)
{
	cleanup(own_programs_freep) struct own_programs *own =
		job->recording.symbols.count ? own_programs_new() : NULL;

	vec_foreach(symbol, &job->recording.symbols) {
		const char *name = (const char *)symbol->data;

		if (!own || symbol->size <= PROGRAM_NAME_OFFSET ||
		    !text_starts_with(name, PROGRAM_PREFIX) ||
		    !own_programs_have(own, name + PROGRAM_NAME_OFFSET))
			continue;

		cleanup(freep) char *marked =
			xasprintf("[jitscope %s]", name + PROGRAM_NAME_OFFSET);
		recording_rename_symbol(&job->recording, symbol, marked);
	}
}

static int mapping_compare(const void *left, const void *right)
{
	const struct event *a = ((const struct new_mapping *)left)->before,
			   *b = ((const struct new_mapping *)right)->before;

	return (a->place > b->place) - (a->place < b->place);
}

static int job_write_to(struct job *job, int fd)
{
	if (job->mappings.count)
		qsort(job->mappings.items, job->mappings.count, sizeof(struct new_mapping),
		      mapping_compare);
	return recording_write(&job->recording, job->mappings.items, job->mappings.count, fd,
			       &job->progress);
}

/* A link stays, and the file that it leads to is replaced. */
static int job_write_file(struct job *job, const char *output)
{
	cleanup(freep) char *path = realpath(output, NULL) ?: xstrdup(output);
	const char *name = text_basename(path);
	cleanup(freep) char *folder = xasprintf("%.*s.", (int)(name - path), path);
	cleanup(closep) int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	cleanup(draft_deinit) struct draft draft = { .fd = -1 };
	int err = dir_fd < 0 ? -errno : draft_init(dir_fd, &draft) ?: job_write_to(job, draft.fd);

	if (err)
		return err;
	return fdatasync(draft.fd) ? -errno : draft_publish(&draft, name);
}

static int job_write_output(struct job *job)
{
	const char *output = job->injection->output;
	bool is_standard = strcmp(output, STANDARD_STREAM) == 0;
	int err;

	if (output_is_stream(output)) {
		cleanup(closep) int fd = is_standard ? dup(job->injection->stream_fd)
						     : open(output, O_WRONLY | O_CLOEXEC);

		err = fd < 0 ? -errno : job_write_to(job, fd);
	} else {
		err = job_write_file(job, output);
	}
	return err ? log_errno(err, "cannot write %s", is_standard ? "to stdout" : output) : 0;
}

/* While a process in a container lives, perf looks for its files in there, and else only in its
 * cache. */
static void job_fill_cache(struct job *job)
{
	cleanup(bytes_deinit) struct bytes names = { 0 };
	cleanup(bytes_deinit) struct bytes output = { 0 };

	for (size_t i = 0; i < job->image_paths.count; i++) {
		bytes_add_string(&names, text_basename(job->image_paths.items[i]));
		if (names.size < CACHE_BATCH_BYTES && i + 1 < job->image_paths.count) {
			names.data[names.size - 1] = ',';
			continue;
		}

		char *arguments[] = { (char *)job->injection->perf, "buildid-cache", "--add",
				      (char *)names.data, NULL };
		if (perf_run(arguments, job->folder_fd, &output))
			return log_line("perf's build id cache cannot be written, so the output "
					"needs %s where it is",
					job->folder);
		names.size = output.size = 0;
		progress_set(&job->progress, "filling perf's cache", i, job->image_paths.count);
	}
}

static void job_tell(const struct job *job)
{
	const struct injection *injection = job->injection;
	uint64_t named = 0, unnamed = 0, dumps = 0, told = 0;

	hash_foreach(process, job->replay.processes) {
		named += process->named;
		unnamed += process->unnamed;
		dumps += process->has_dump;
		if (!process->has_dump && process->unnamed && told++ < PROCESSES_TOLD_MAX)
			log_line("process %u has %s sample%s in generated code, but no dump",
				 process->pid, units_count(process->unnamed).text,
				 plural(process->unnamed));
		if (process->early && told++ < PROCESSES_TOLD_MAX)
			log_line("process %u has %s sample%s from before its dump began, which may "
				 "be of code that was gone by then",
				 process->pid, units_count(process->early).text,
				 plural(process->early));
		if (process->late && told++ < PROCESSES_TOLD_MAX)
			log_line("process %u has %s sample%s from after its dump ended, which may "
				 "be of code that came later",
				 process->pid, units_count(process->late).text,
				 plural(process->late));
	}
	if (!dumps)
		log_line("no process in the recording has a dump in %s", injection->dump_dir);
	log_line("%s: %s of %s samples in generated code are named%s%s",
		 strcmp(injection->output, STANDARD_STREAM) ? injection->output : "stdout",
		 units_count(named).text, units_count(named + unnamed).text,
		 job->folder ? "; the code is in " : "", job->folder ?: "");
}

enum injection_end injection_run(const struct injection *injection)
{
	cleanup(job_deinit) struct job job = { .injection = injection,
					       .progress = progress_make(),
					       .folder_fd = -1 };
	cleanup(closep) int dump_dir_fd =
		open(injection->dump_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dump_dir_fd < 0) {
		log_errno(-errno, "cannot open the folder of dumps %s", injection->dump_dir);
		return INJECTION_UNWRITTEN;
	}
	if (output_check_link(injection->output))
		return INJECTION_UNWRITTEN;

	int err = recording_init(injection->input_fd, injection->input, &job.progress,
				 &job.recording);
	if (err)
		return err == -EBADMSG ? INJECTION_BAD_INPUT : INJECTION_UNWRITTEN;
	replay_init(&job.recording, dump_dir_fd, injection->dump_dir, &job.progress, &job.replay);
	hash_foreach(process, job.replay.processes) {
		job_rename_dotnet_code(&job, process);
		err = err ?: job_add_process(&job, process);
	}
	job_rename_own_programs(&job);
	if (err)
		return INJECTION_UNWRITTEN;
	if (job_write_output(&job))
		return output_is_stream(injection->output) ? INJECTION_STREAM_CUT
							   : INJECTION_UNWRITTEN;
	if (injection->perf)
		job_fill_cache(&job);
	job_tell(&job);
	return job.replay.has_bad_dump ? INJECTION_BAD_DUMP : INJECTION_DONE;
}
