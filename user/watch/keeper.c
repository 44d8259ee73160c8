#include "watch/keeper.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/thread.h"
#include "report/query.h"

#define SAVE_DELAY_NS NS_PER_S
#define REVIEW_NS (600 * NS_PER_S)

struct keeper {
	struct store *store;
	struct retention *retention;
	pthread_t thread;
	bool has_thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct keeping keeping;
	struct throttle throttle;
	uint64_t review_ns, save_ns;
	bool is_ending;
};

static struct retention_limits keeper_limits(struct keeper *keeper)
{
	lock_scope(&keeper->lock);
	return keeper->keeping.limits;
}

void keeper_make_room(struct keeper *keeper)
{
	retention_enforce(keeper->retention, keeper_limits(keeper));
}

/* Returns when a review is due, or false at the end. */
static bool keeper_await_review(struct keeper *keeper)
{
	lock_scope(&keeper->lock);
	while (!keeper->is_ending && clock_now_ns() < keeper->review_ns) {
		bool saves = keeper->throttle.unsaved && keeper->save_ns < keeper->review_ns;
		struct timespec due =
			clock_monotonic_at(saves ? keeper->save_ns : keeper->review_ns);

		pthread_cond_clockwait(&keeper->changed, &keeper->lock, CLOCK_MONOTONIC, &due);
		if (keeper->throttle.unsaved && clock_now_ns() >= keeper->save_ns) {
			throttle_save(&keeper->throttle, keeper->store);
			keeper->save_ns = clock_now_ns() + SAVE_DELAY_NS;
		}
	}
	keeper->review_ns = clock_now_ns() + REVIEW_NS;
	return !keeper->is_ending;
}

static void *keeper_run(void *context)
{
	struct keeper *keeper = context;

	while (keeper_await_review(keeper))
		keeper_make_room(keeper);
	return NULL;
}

struct keeper *keeper_new(struct store *store, const struct keeping *keeping)
{
	struct keeper *keeper = xzalloc(sizeof(*keeper));
	signals_block_scope();

	*keeper = (struct keeper){ store, retention_new(store), .lock = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER, .keeping = *keeping };
	keeper->has_thread = pthread_create(&keeper->thread, NULL, keeper_run, keeper) == 0;
	return keeper;
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	pthread_mutex_lock(&keeper->lock);
	keeper->is_ending = true;
	pthread_cond_signal(&keeper->changed);
	pthread_mutex_unlock(&keeper->lock);
	if (keeper->has_thread)
		pthread_join(keeper->thread, NULL);
	throttle_save(&keeper->throttle, keeper->store);
	throttle_deinit(&keeper->throttle);
	retention_free(keeper->retention);
	free(keeper);
}

void keeper_change(struct keeper *keeper, const struct keeping *keeping)
{
	lock_scope(&keeper->lock);
	keeper->keeping = *keeping;
	keeper->review_ns = 0;
	pthread_cond_signal(&keeper->changed);
}

static bool is_power_of_ten(uint64_t number)
{
	while (number && number % 10 == 0)
		number /= 10;
	return number == 1;
}

bool keeper_admit(struct keeper *keeper, const json_t *report)
{
	lock_scope(&keeper->lock);
	uint64_t dropped =
		throttle_charge(&keeper->throttle, keeper->keeping.rate, report, clock_now_ns());

	if (is_power_of_ten(dropped))
		log_line("%s has passed the rate limit with fingerprint %s: %ju dropped in a row; "
			 "'jitscope crashes --group fingerprint' counts them",
			 report_service(report) ?: "a service",
			 member_text(report, "fingerprint", ""), (uintmax_t)dropped);
	if (dropped)
		pthread_cond_signal(&keeper->changed);
	return !dropped;
}
