/* An injection, whose input is either perf's recording or the jitdump; the other is sound. */
#include <fcntl.h>

#include "../unit/fake_recording.h"
#include "harness.h"
#include "perf/inject.h"
#include "perf/jitdump.h"
#include "perf/recording.h"
#include "perf/recording_format.h"

static struct dump_folder folder;
static struct bytes sound_recording;
static struct file_view sound_dump;

/* The same records as perf writes them to a pipe. */
static void seed_pipe(void)
{
	cleanup(bytes_deinit) struct bytes stream = { 0 };
	const struct perf_event_header attribute = {
		.type = RECORD_ATTRIBUTE, .size = sizeof(attribute) + sizeof(struct perf_event_attr)
	};
	struct file_header header;

	memcpy(&header, sound_recording.data, sizeof(header));
	bytes_add(&stream, &header, 8);
	bytes_add_uint(&stream, PIPE_HEADER_BYTES, 8);
	bytes_add(&stream, &attribute, sizeof(attribute));
	bytes_add(&stream, sound_recording.data + sizeof(header), sizeof(struct perf_event_attr));
	bytes_add(&stream, sound_recording.data + header.data.offset, header.data.size);
	harness_seed(stream.data, stream.size);
}

void harness_prepare(void)
{
	cleanup(bytes_deinit) struct bytes packed = recording_make(true);

	folder.path = xstrdup(harness_folder());
	folder.fd = open(folder.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	dump_make(&folder);
	sound_dump = fake_dump_view(&folder);
	sound_recording = recording_make(false);
	harness_seed(sound_dump.data, sound_dump.size);
	harness_seed(sound_recording.data, sound_recording.size);
	harness_seed(packed.data, packed.size);
	seed_pipe();
}

static void inject(const void *recording, size_t recording_size, const void *dump, size_t dump_size)
{
	cleanup(freep) char *name = xasprintf(JITDUMP_NAME, FAKE_PID);
	cleanup(closep) int input_fd = file_from_bytes(recording, recording_size);
	cleanup(freep) char *output = xasprintf("%s/output", folder.path);

	harness_empty_folder();

	cleanup(closep) int dump_fd = openat(folder.fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	require(file_write(dump_fd, dump, dump_size) == 0);
	injection_run(&(struct injection){ input_fd, "input", output, -1, folder.path, NULL });
}

void harness_run(const uint8_t *data, size_t size)
{
	struct jitdump dump;

	/* An injection maps the dump, where the sanitizer would miss a read past the end. */
	bool is_dump = !jitdump_init((struct file_view){ data, size }, &dump);
	vec_foreach(load, &dump.loads) {
		struct line_entry entry = { 0 };

		require(load->range.start < load->range.end);
		free(xmemdup(load->bytes, load->range.end - load->range.start));
		while (lines_next(&load->lines, &entry))
			require(strlen(entry.file) < size);
	}
	vec_deinit(&dump.loads);
	if (is_dump)
		inject(sound_recording.data, sound_recording.size, data, size);
	else
		inject(data, size, sound_dump.data, sound_dump.size);
}
