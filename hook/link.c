#include "link.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define DUMP_WAIT_MS 10000 /* for a dump to hold the thread itself, or for news that was lost */
#define LOOK_MS 50

/*
 * The nop is one byte. Newer kernels probe a long one a tenth faster, but through a trampoline, and
 * a thread that a signal finds there cannot be unwound.
 */
__asm__(".pushsection .text\n"
	".globl " HOOK_SITE "\n"
	".protected " HOOK_SITE "\n"
	".type " HOOK_SITE ", @function\n" HOOK_SITE ":\n"
	".cfi_startproc\n"
	"nop\n"
	"ret\n"
	".cfi_endproc\n"
	".size " HOOK_SITE ", . - " HOOK_SITE "\n"
	".popsection");
void hook_site(const struct hook_call *call) __asm__(HOOK_SITE);

static const struct hook_plan *plan;
static char plan_path[PATH_MAX];
static uint64_t told_rules;

static struct {
	uint64_t entries, exits;
} hits[METHOD_RULES_MAX];

const struct hook_plan *link_open(void)
{
	Dl_info library;

	if (plan || !dladdr(&plan, &library) || !strrchr(library.dli_fname, '/'))
		return NULL;
	snprintf(plan_path, sizeof(plan_path), "%.*s/" HOOK_PLAN,
		 (int)(strrchr(library.dli_fname, '/') - library.dli_fname), library.dli_fname);

	int fd = open(plan_path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;

	void *mapping = mmap(NULL, sizeof(*plan), PROT_READ, MAP_SHARED, fd, 0);
	close(fd);
	if (mapping == MAP_FAILED)
		return NULL;
	plan = mapping;
	hook_site(&(struct hook_call){ .kind = HOOK_LOADED });
	return plan;
}

struct method_match link_match(const char *class_name, const char *method)
{
	struct method_match match = method_match(plan->rules, plan->rule_count, class_name, method);

	if (match.rules & ~__atomic_fetch_or(&told_rules, match.rules, __ATOMIC_RELAXED))
		hook_site(&(struct hook_call){ .kind = HOOK_MATCHED, .number = match.rules });
	return match;
}

void link_tell_untraceable(void)
{
	hook_site(&(struct hook_call){ .kind = HOOK_UNTRACEABLE });
}

/* The delay counts entries, for exits too. Each of the two has the match count to itself. */
static unsigned rule_act(unsigned index, bool is_entry)
{
	const struct method_rule *rule = &plan->rules[index];
	uint64_t entries = __atomic_add_fetch(&hits[index].entries, is_entry, __ATOMIC_RELAXED);

	if (is_entry)
		return trigger_is_due(entries, rule->delay, rule->matches) ? rule->entry_action : 0;
	if (entries <= rule->delay)
		return 0;

	uint64_t exits = __atomic_add_fetch(&hits[index].exits, 1, __ATOMIC_RELAXED);
	return trigger_is_due(exits, 0, rule->matches) ? rule->exit_action : 0;
}

struct hold link_report(const struct method_match *match, enum tracepoint point, unsigned depth,
			const struct text *text)
{
	struct hook_call call = { .kind = point,
				  .is_selected = match->is_selected,
				  .text_size = text->size,
				  .is_cut = text->is_cut,
				  .number = depth,
				  .text = (uintptr_t)text->bytes };

	for (uint64_t left = match->triggers; left; left &= left - 1)
		call.actions |= rule_act(__builtin_ctzll(left), point == POINT_METHOD_ENTRY);
	if (call.actions & ACTIONS_THAT_DUMP &&
	    getrandom(&call.ticket, sizeof(call.ticket), GRND_NONBLOCK) < 0)
		call.ticket = 0;
	if (call.is_selected || call.actions)
		hook_site(&call);
	return (struct hold){ call.ticket, call.actions & ACTION_SLEEP };
}

static bool jitscope_lives(void)
{
	int fd = open(plan_path, O_RDONLY | O_CLOEXEC);
	bool lives = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return lives;
}

static void pause_ms(unsigned ms)
{
	struct timespec left = { 0, ms * 1000000L };

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

void link_wait(struct hold hold)
{
	const __u64 *returned = &plan->tickets[hold.ticket % HOOK_TICKETS];
	int saved_errno = errno;

	for (unsigned ms = 0; hold.ticket && ms < DUMP_WAIT_MS; ms++) {
		if (__atomic_load_n(returned, __ATOMIC_RELAXED) == hold.ticket ||
		    (ms % LOOK_MS == 0 && !jitscope_lives()))
			break;
		pause_ms(1);
	}
	for (uint64_t ms = 0; hold.sleeps && ms < plan->sleep_ms && jitscope_lives(); ms += LOOK_MS)
		pause_ms(plan->sleep_ms - ms < LOOK_MS ? plan->sleep_ms - ms : LOOK_MS);
	errno = saved_errno;
}
