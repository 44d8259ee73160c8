/* A managed runtime, as shared code sees it: a table of operations. */
#pragma once

#include <jansson.h>

#include "counters/series.h"
#include "memory/pieces.h"
#include "native/binary.h"
#include "runtime/code_sink.h"
#include "target/frame.h"
#include "target/step.h"
#include "target/target.h"

/* What was learnt from one ELF file. It never changes, and serves every process that maps it. */
struct runtime_build {
	const struct runtime_ops *ops;
	char version[32];	      /* empty if unknown */
	char *refusal;		      /* why this build cannot be read; then nothing below is set */
	VEC(struct probe_site) sites; /* the most urgent first */
	struct recipe_book book;
};

/* One process's runtime. */
struct runtime {
	const struct runtime_ops *ops;
	const struct runtime_build *build;
	uint64_t base;			/* the load bias of its ELF file; 0 until known */
	const struct recipe_book *book; /* recipes for this process alone, once a scan made them */
	bool book_is_new;		/* the kernel has yet to be given it */
	struct code_sink *sink;		/* NULL unless its code is exported */
};

/* What a blocked thread waits for. */
struct runtime_wait {
	const char *kind; /* NULL if it waits for no lock */
	uint64_t address;
	char *class_name; /* malloc'ed, or NULL */
	uint64_t owner;	  /* that thread's `runtime_record`, or 0 */
	char *owner_name; /* malloc'ed, for an owner that may have no kernel thread; or NULL */
};

/* The runtime's account of a death. */
struct runtime_verdict {
	json_t *cause;
	const struct rec_thread *thread; /* that crashed, or NULL */
	const frame_list *frames;	 /* its stack at the first event */
	const frame_list *last_frames;	 /* and as it was copied */
	bool at_suspect;		 /* the crash is the thread's last suspect fault */
	frame_list trace; /* where an exception was thrown, if its stack is unwound by now */
};

/* A method that has code of its own now. */
struct compiled_method {
	const char *class_name, *method; /* as rules match them: see method_match.h */
	const char *name;		 /* as people know it */
	uint64_t entry;			 /* which each call of that code passes */
	uint64_t guard_address, guard; /* the code is the method's while that word is there; or 0 */
};

struct method_visitor {
	void (*visit)(struct method_visitor *visitor, const struct compiled_method *method);
};

struct heap_request {
	uint32_t pid, ns_pid;
	int pid_fd;
	uint64_t caught_signals; /* bit N-1 for signal N */
	const char *name;	 /* for the dump, in the process's working folder */
};

struct runtime_ops {
	const char *name;
	const char *launcher; /* its usual program on PATH */
	/* Patterns for its library, from the folder of a program that only loads it; or NULL. */
	const char *const *libraries;
	const char *breakpoint_misses; /* the calls that pass no entry of list_methods() */
	size_t build_size; /* of what inspect() returns, which has no pointers of its own */
	const char *const *metadata_counters; /* which add up to the bytes of its metadata */
	bool is_polled; /* scan() needs no probes, and is repeated while the process lives */
	bool unwinds_overflows; /* before a probe can judge them, so each is kept as a suspect */
	bool diverts_faults;	/* its handler leaves the signal frame, and step() leads back */
	bool takes_hook;	/* the library that traces methods */

	/* Returns NULL if the file is not this runtime. The result is one malloc'ed block. */
	struct runtime_build *(*inspect)(struct binary *binary);

	/* Optional: adds the sites that only a death needs, if finding them is slow. */
	void (*find_sites)(struct binary *binary, struct runtime_build *build);

	/* Changes or adds sites, so that probe_hit() can tell a sink of each compilation. */
	void (*follow_code)(struct binary *binary, struct runtime_build *build);

	/* Changes or adds sites, so that BPF can keep a tally and a trace: see enum site_role. */
	void (*follow_events)(struct binary *binary, struct runtime_build *build);
	void (*follow_compilations)(struct binary *binary, struct runtime_build *build);

	/* Whether a report needs a mapped data file that starts with these bytes. */
	bool (*needs_file)(const void *head, size_t size);

	/* A part of the path of the file that the runtime maps to share its counters; or NULL. */
	const char *counter_file;

	struct runtime *(*create)(const struct runtime_build *build);
	void (*destroy)(struct runtime *runtime);

	/* Adds the code that the runtime's tables list. False if some of it could not be read. */
	bool (*scan)(struct runtime *runtime, struct memory *memory);

	/* Takes over `copied`, which holds what the site's recipe read. */
	void (*probe_hit)(struct runtime *runtime, const struct rec_probe *hit,
			  struct pieces *copied);

	/*
	 * Gives the sink the code that probe_hit() and scan() have not, and the runtime's count. It
	 * is called every so often. False while the runtime is still starting.
	 */
	bool (*export_code)(struct runtime *runtime, bool is_last);

	/*
	 * Fills a new set with the counters that the runtime has now. `memory` must be no cache: a
	 * list that grows would lead into pages that were kept from before.
	 */
	void (*list_counters)(struct runtime *runtime, struct memory *memory,
			      struct counter_set *set);

	/* The malloc'ed name of what it runs, or NULL. `is_main`: its file is the program's own. */
	char *(*find_service)(struct runtime *runtime, struct memory *memory, bool is_main);

	void (*list_methods)(struct runtime *runtime, struct memory *memory,
			     struct method_visitor *visitor);

	/* Optional. It runs in a child process, as the process's user and in its root. Logs. */
	int (*dump_heap)(struct runtime *runtime, struct memory *memory,
			 const struct heap_request *request);

	void (*add_metrics)(const struct measures *measures, struct series *series);
	const struct family *raw_family; /* for any counter, which a label names */

	/* The rest makes a report. `target` and `memory` stay valid until the runtime is destroyed.
	 */
	void (*begin_report)(struct runtime *runtime, struct target *target, struct memory *memory);

	bool (*owns)(struct runtime *runtime, uint64_t address);
	enum step_result (*step)(struct runtime *runtime, struct step *step);

	/* Optional: whether that managed code is the runtime's own search for a catch block. */
	bool (*dispatches)(struct runtime *runtime, uint64_t address);

	/* Optional: corrects `step` if the runtime forged the call to the frame at `callee_sp`. */
	void (*repair)(const struct rec_thread *thread, uint64_t callee_sp, struct step *step);

	/* Sets `step` to the innermost managed frame that the runtime knows above `sp`. */
	bool (*resume)(struct runtime *runtime, const struct rec_thread *thread, uint64_t sp,
		       struct step *step);

	/* Appends a copy of `common` for each method at the frame. False if it is not the
	 * runtime's. */
	bool (*describe_frame)(struct runtime *runtime, const struct frame *frame,
			       const json_t *common, json_t *frames);
	void (*describe_thread)(struct runtime *runtime, const struct rec_thread *thread,
				json_t *json);

	/* Optional: reads what changes from `memory`, anew at each call. False if that failed. */
	bool (*find_wait)(struct runtime *runtime, const struct rec_thread *thread,
			  struct memory *memory, struct runtime_wait *ret);

	/* False if the file is nothing to the runtime. */
	bool (*describe_module)(struct runtime *runtime, const struct module *module, json_t *json);

	/* Comes last, so that it can warn of what the other operations could not read. */
	void (*describe_process)(struct runtime *runtime, json_t *report);

	/* Refines `verdict->cause`, which holds what the kernel knows. */
	void (*explain)(struct runtime *runtime, const struct rec_death *death,
			struct runtime_verdict *verdict);
};

/* All runtimes; the last entry is NULL. */
extern const struct runtime_ops *const runtimes[];

/* Returns NULL if the file is no runtime. */
struct runtime_build *runtime_build_new(struct binary *binary);
void runtime_build_free(struct runtime_build *build);

/* A bit for each enum site_role that its sites have. */
unsigned runtime_build_roles(const struct runtime_build *build);

/* A bit for each tracepoint that its sites give. */
uint32_t runtime_build_points(const struct runtime_build *build);

/*
 * Adds a site that only counts or traces, if there is a function at its address. It needs a role,
 * an entry, and for an event its tracepoint as the purpose.
 */
void runtime_build_add_silent_site(struct runtime_build *build, struct binary *binary,
				   struct probe_site site);

/* The runtime that `program` is or would load, or NULL if that cannot be told. */
const struct runtime_ops *runtime_of_program(const char *program);

/* The malloc'ed path of the runtime that `program` would load, if it is a launcher; or NULL. */
char *runtime_find_library(const char *program);

/* Whether any runtime needs a data file that starts with these bytes. */
bool runtime_needs_file(const void *head, size_t size);

/* Whether any runtime keeps its counters in a file of this name. */
bool runtime_is_counter_file(const char *path);

static inline const char *counter_set_runtime_name(const struct counter_set *set)
{
	return set->ops ? set->ops->name : set->is_unseen ? "unknown" : "native";
}

/* The runtime whose code `mapping` holds; NULL if its build is refused. */
struct runtime *runtime_new_at(const struct runtime_build *build, const struct mapping *mapping);
void runtime_free(struct runtime *runtime);
