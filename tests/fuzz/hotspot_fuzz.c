/*
 * HotSpot's memory: its tables of fields, code, names, frames, threads, locks and counters. The
 * input's last byte chooses the JDK.
 */
#include "../unit/fake_jvm.h"
#include "adapter.h"
#include "arch/regs.h"
#include "base/bytes.h"
#include "harness.h"
#include "runtime/hotspot/code.h"
#include "runtime/hotspot/hotspot.h"

#define JDKS 5
#define PROLOGUE_SIZE 32
#define ENTRY_SIZE 72
#define NAME_OFFSET 20
#define DATA_OFFSET 64

static struct jdk {
	struct hotspot_build build;
	struct rec_thread threads[2 * FAKE_THREADS];
	struct rec_probe hits[3];
	struct adapter_case subject;
} jdks[JDKS];

static void add_counters(struct fake_jvm *fake)
{
	static const char *const names[] = { "sun.gc.collector.0.name",
					     "sun.rt.internalVersion",
					     "sun.gc.cause",
					     "sun.os.hrt.frequency",
					     "sun.ci.totalCompiles",
					     "sun.gc.collector.0.invocations",
					     "sun.gc.collector.0.time",
					     "sun.gc.generation.0.capacity",
					     "sun.gc.generation.0.space.0.used" };
	const uint32_t prologue[] = { 0, 1 << 24, 0, 0, 0, 0, PROLOGUE_SIZE, ARRAY_SIZE(names) };
	cleanup(bytes_deinit) struct bytes area = { 0 };

	bytes_add(&area, prologue, sizeof(prologue));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		bool is_text = i < 3;
		const uint32_t head[] = { ENTRY_SIZE, NAME_OFFSET, is_text ? 8 : 0,
					  is_text ? 'B' : 'J' | 3 << 16, DATA_OFFSET };

		bytes_add(&area, head, sizeof(head));
		bytes_add_string(&area, names[i]);
		bytes_add(&area, NULL, DATA_OFFSET - NAME_OFFSET - strlen(names[i]) - 1);
		bytes_add_uint(&area, 1000000000, 8);
	}

	uint64_t start = heap_copy(fake->heap, area.data, area.size);
	fake_set(fake, 0, "PerfMemory::_start", start);
	fake_set(fake, 0, "PerfMemory::_top", start + area.size);
}

static void add_locks(struct fake_jvm *fake)
{
	struct fake_thread *threads = fake->threads;
	uint64_t monitor = fake_monitor(fake, fake_object(fake, fake->shop_class, 16), &threads[1]);

	fake_set(fake, threads[0].record, "::_current_pending_monitor", monitor);
	fake_set(fake, threads[0].record, "JavaThread::_anchor", threads[0].kernel.regs[DWARF_SP]);
	fake_set_reference(fake, threads[1].object + JAVA_BLOCKER,
			   fake_synchronizer(fake, "shop/Lock", threads[0].object));
	if (fake->major >= 21)
		fake_mount(fake, &threads[2]);
}

static void jdk_fill(struct jdk *jdk, struct fake_jvm *fake)
{
	const uint64_t starts[] = { fake->interpreter, fake->call_stub_return - 2, fake->compiled };
	uint64_t text = heap_text(fake->heap, "shop.jar --fast");
	uint64_t error = heap_words(fake->heap, 0, WORDS(0xe0000000, text, text));
	struct blob blob;

	require(blob_find(&fake->jvm, fake->heap->memory, fake->compiled, &blob));
	fake_set(fake, fake->work, "Method::_code", blob.address);
	fake_set(fake, fake->work, "Method::_from_compiled_entry", fake->compiled);
	fake_set(fake, 0, "Threads::_number_of_threads", FAKE_THREADS);
	fake_set(fake, 0, "Arguments::_java_command", text);

	/* Each thread is seen once more at the start of some code, which has to be followed. */
	for (size_t i = 0; i < FAKE_THREADS; i++) {
		jdk->threads[i] = jdk->threads[FAKE_THREADS + i] = fake->threads[i].kernel;
		jdk->threads[FAKE_THREADS + i].regs[DWARF_IP] = starts[i];
	}
	jdk->hits[0] =
		(struct rec_probe){ .args = { blob.address }, .purpose = HOTSPOT_SITE_CODE_ADDED };
	jdk->hits[1] =
		(struct rec_probe){ .args = { text }, .purpose = HOTSPOT_SITE_OUT_OF_MEMORY };
	jdk->hits[2] =
		(struct rec_probe){ .args = { error, text }, .purpose = HOTSPOT_SITE_FATAL_ERROR };
	jdk->build = fake->tables.build;

	uint64_t stub =
		heap_words(fake->heap, 0, WORDS(0, 0, text, fake->barrier, fake->barrier + 4, 0));
	jdk->build.stub_list = heap_words(fake->heap, 0, &stub, 1) - HEAP_BASE;
	jdk->subject = (struct adapter_case){ .ops = &hotspot_ops,
					      .build = &jdk->build.common,
					      .threads = jdk->threads,
					      .thread_count = ARRAY_SIZE(jdk->threads),
					      .hits = jdk->hits,
					      .hit_count = ARRAY_SIZE(jdk->hits) };
}

void harness_prepare(void)
{
	struct jdk *jdk = jdks;

	foreach_jdk(fake) {
		struct heap *heap = fake->heap;

		require(jdk < jdks + JDKS);
		add_counters(fake);
		add_locks(fake);
		jdk_fill(jdk, fake);
		heap_put(heap, heap_alloc(heap, 8) + 7, jdk - jdks, 1);

		struct adapter_reach reach =
			adapter_run(&jdk++->subject, heap->pieces->bytes, heap->used);
		require(reach.steps >= 9 && reach.methods && reach.counters && reach.exported);
		harness_seed(heap->pieces->bytes, heap->used);
	}
}

void harness_run(const uint8_t *data, size_t size)
{
	if (size)
		adapter_run(&jdks[data[size - 1] % JDKS].subject, data, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
	(void)size_max;
	return harness_mutate_in_place(data, size, seed, HEAP_BASE);
}
