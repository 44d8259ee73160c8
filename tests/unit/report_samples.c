#include "report_samples.h"

#include <stdarg.h>
#include <string.h>

#include "base/json.h"

static json_t *must_parse(json_t *json, const json_error_t *error)
{
	if (!json) {
		fprintf(stderr, "bad sample %s: %s\n", error->source, error->text);
		abort();
	}
	return json;
}

json_t *sample_load(void)
{
	json_error_t error;

	return must_parse(json_load_file(SAMPLE_PATH, 0, &error), &error);
}

json_t *sample_snapshot(void)
{
	json_error_t error;

	return must_parse(json_load_file(SNAPSHOT_PATH, 0, &error), &error);
}

json_t *sample_parse(const char *format, ...)
{
	json_error_t error;
	cleanup(freep) char *text = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		abort();
	va_end(args);
	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	return must_parse(json_loads(text, JSON_DECODE_ANY, &error), &error);
}

static char *frame_take_marks(json_t *frame, char *word)
{
	char *end;
	long period = strtol(word, &end, 10);

	if (period > 0 && *end == 'x') {
		long count = strtol(end + 1, &end, 10);

		json_object_set_new(frame, "repeat",
				    sample_parse("{'count': %ld, 'frames': %ld}", count, period));
		word = end + 1;
	}
	if (*word == '~' || *word == '%')
		json_object_set_new(frame, *word++ == '~' ? "inlined" : "wrapper", json_true());
	if (*word == '?') {
		json_object_set_new(frame, "hidden", json_true());
		word++;
	}
	return word;
}

static json_t *frame_from_word(char *word)
{
	json_t *frame = json_object();

	word = frame_take_marks(frame, word);

	char *mark = strchr(word, '!') ?: strrchr(word, '+');
	if (*word == '@') {
		json_set_text(frame, "kind", "managed");
		json_set_text(frame, "name", word + 1);
	} else if (mark) {
		json_set_text(frame, "kind", "native");
		json_set_text(frame, *mark == '!' ? "name" : "module_offset", mark + 1);
		*mark = '\0';
		json_set_text(frame, "module", word);
	} else {
		json_set_text(frame, "kind", word);
	}
	return frame;
}

json_t *sample_frames(const char *words)
{
	cleanup(freep) char *copy = xstrdup(words);
	json_t *frames = json_array();
	char *rest = copy;

	for (char *word; (word = strsep(&rest, ";")) && *word;)
		json_array_append_new(frames, frame_from_word(word));
	return frames;
}

json_t *sample_crash(const char *cause, const char *frames)
{
	json_t *report = sample_load();

	json_object_set_new(report, "cause", sample_parse("{%s}", cause));
	json_object_set_new(json_array_get(json_object_get(report, "threads"), 0), "frames",
			    sample_frames(frames));
	return report;
}

char *sample_text(const json_t *report, struct text_options options)
{
	char *text = NULL;
	size_t size;
	FILE *out = must_alloc(open_memstream(&text, &size));

	report_print_text(out, report, &options);
	fclose(out);
	return text;
}

char *sample_print(void (*print)(FILE *out, const json_t *report), const json_t *report)
{
	char *text = NULL;
	size_t size;
	FILE *out = must_alloc(open_memstream(&text, &size));

	print(out, report);
	fclose(out);
	return text;
}
