#include "board/ledger.h"

#include <string.h>

#include "base/hash.h"

#define SERVICES_MAX 1024
#define OTHER_SERVICES "(other)"

static const char *const kinds[] = {
	"fault",	 "abort",    "assertion", "stack-overflow", "unhandled-exception",
	"out-of-memory", "oom-kill", "killed",
};

struct service_crashes {
	char *name;
	uint64_t counts[ARRAY_SIZE(kinds)];
	UT_hash_handle hh;
};

/* clang-format off */
static const struct family
	crashes = { "jitscope_crashes", FAMILY_COUNTER, "Crashes since jitscope started." },
	records = { "jitscope_lost_records", FAMILY_COUNTER, "Records from the kernel that found a buffer full." },
	unwatched = { "jitscope_unwatched_processes", FAMILY_COUNTER, "Processes that were not watched, since too many were in scope." },
	unmetered = { "jitscope_unmetered_processes", FAMILY_COUNTER, "Processes whose counters were not read, since too many were in scope." },
	unstored = { "jitscope_unstored_reports", FAMILY_COUNTER, "Reports that could not be written." },
	throttled = { "jitscope_dropped_reports", FAMILY_COUNTER, "Reports that the rate limit kept from being stored." },
	unsent = { "jitscope_agent_failures", FAMILY_COUNTER, "Times that the agent could not connect or send." };
/* clang-format on */

void ledger_deinit(struct ledger *ledger)
{
	hash_drain(service, ledger->services) {
		free(service->name);
		free(service);
	}
}

static struct service_crashes *ledger_service(struct ledger *ledger, const char *name)
{
	struct service_crashes *service;

	HASH_FIND_STR(ledger->services, name, service);
	if (service)
		return service;
	if (HASH_COUNT(ledger->services) >= SERVICES_MAX && strcmp(name, OTHER_SERVICES) != 0)
		return ledger_service(ledger, OTHER_SERVICES);
	service = xzalloc(sizeof(*service));
	service->name = xstrdup(name);
	HASH_ADD_KEYPTR(hh, ledger->services, service->name, strlen(name), service);
	return service;
}

void ledger_add_service(struct ledger *ledger, const char *service)
{
	ledger_service(ledger, service);
}

void ledger_count_crash(struct ledger *ledger, const char *service, const char *kind)
{
	for (size_t i = 0; kind && i < ARRAY_SIZE(kinds); i++)
		if (strcmp(kind, kinds[i]) == 0)
			ledger_service(ledger, service)->counts[i]++;
}

void ledger_add_metrics(const struct ledger *ledger, struct series *series)
{
	const uint64_t *losses = ledger->losses;

	hash_foreach(service, ledger->services)
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
			series_add(series, &crashes,
				   LABELS("service", service->name, "cause", kinds[i]),
				   (double)service->counts[i]);
	series_add(series, &records, LABELS("buffer", "ring"), (double)losses[LOSS_RING]);
	series_add(series, &records, LABELS("buffer", "mailbox"), (double)losses[LOSS_MAILBOX]);
	series_add(series, &unwatched, NULL, (double)losses[LOSS_UNWATCHED]);
	series_add(series, &unmetered, NULL, (double)losses[LOSS_UNMETERED]);
	series_add(series, &unstored, NULL, (double)losses[LOSS_UNSTORED]);
	series_add(series, &throttled, NULL, (double)losses[LOSS_THROTTLED]);
	series_add(series, &unsent, NULL, (double)losses[LOSS_AGENT]);
}
