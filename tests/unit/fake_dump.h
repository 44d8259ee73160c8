/* Dumps from jitscope's own writer, in a folder that lasts for one test. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "perf/dump_reader.h"
#include "perf/dump_writer.h"

#define FAKE_PID 77
#define FAKE_CODE_MAX 4096
#define FAKE_RULES "\x44\x0e\x10" /* from offset 4 on, the frame has two words */

struct dump_folder {
	char *path;
	int fd;
};

/* The test's state is a struct dump_folder. */
#define DUMP_TEST(test) cmocka_unit_test_setup_teardown(test, dump_folder_make, dump_folder_remove)
int dump_folder_make(void **state);
int dump_folder_remove(void **state);

struct dump_writer fake_dump_begin(const struct dump_folder *folder, uint64_t limit);

/* It has FAKE_RULES, and byte i of it is i. Its halves are at A.cs:10 and B.cs:7. */
void fake_dump_add(struct dump_writer *writer, const char *name, uint64_t start, uint32_t size,
		   uint64_t time_ns);
void fake_dump_end(struct dump_writer *writer, uint64_t time_ns);

/* The file of FAKE_PID. */
struct file_view fake_dump_view(const struct dump_folder *folder);
