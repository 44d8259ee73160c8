#include "board/agent.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/log.h"

#define RETRY_MIN_NS (250 * NS_PER_MS)
#define RETRY_MAX_NS (30 * NS_PER_S)
#define STALL_S 5
#define SEND_BUFFER_BYTES (128 << 10)
#define WIRE_TICK_NS 100
#define END_OF_SAMPLE 0xffff

/* The protocol's numbers. */
enum {
	WIRE_INT,
	WIRE_LONG,
	WIRE_WORD,
	WIRE_DOUBLE,
};

enum {
	WIRE_NO_UNIT,
	WIRE_QUANTITY,
	WIRE_TIME,
	WIRE_EVENT,
	WIRE_CONFIGURATION,
};

enum {
	WIRE_CONSTANT = 1,
	WIRE_MONOTONIC,
	WIRE_VARIABLE,
};

struct column {
	const struct counter *counter; /* in the set of the header */
	size_t index;		       /* in the newest set, or SIZE_MAX */
	bool was_sent;
	struct counter_value last;
};

struct agent {
	struct agent_settings settings;
	uint64_t checked_program;
	uint64_t due_ns, retry_ns;
	bool is_failing; /* and that has been logged */

	/* The connection. */
	int fd;
	uint64_t connected_ns;
	struct counter_set *set, *newest_set;
	VEC(struct column) columns;
};

struct agent *agent_new(const struct agent_settings *settings)
{
	struct agent *agent = xzalloc(sizeof(*agent));

	*agent = (struct agent){ .settings = { .address = settings->address, .hz = settings->hz },
				 .fd = -1 };
	vec_foreach(choice, &settings->choices)
		vec_push(&agent->settings.choices,
			 (struct agent_choice){ choice->topic, xstrdup(choice->name) });
	return agent;
}

static void agent_disconnect(struct agent *agent)
{
	closep(&agent->fd);
	agent->fd = -1;
	counter_set_unref(take_ptr(agent->set));
	counter_set_unref(take_ptr(agent->newest_set));
	vec_deinit(&agent->columns);
}

void agent_free(struct agent *agent)
{
	if (!agent)
		return;
	agent_disconnect(agent);
	agent_settings_deinit(&agent->settings);
	free(agent);
}

/* A receiver would take a counter that is announced and never sent for zero. */
static bool agent_sends(const struct agent *agent, const struct reading *reading,
			const struct counter *counter)
{
	if (!reading_value(reading, counter) || counter->type == TYPE_STRING)
		return false;
	vec_foreach(choice, &agent->settings.choices)
		if (choice->topic == counter->topic && strcasecmp(choice->name, counter->name) == 0)
			return true;
	return !agent->settings.choices.count;
}

/* Returns why the set has no such counter to send, malloc'ed; or NULL. */
static char *choice_problem(const struct agent_choice *choice, const struct reading *reading)
{
	const struct counter_set *set = reading->set;

	vec_foreach(entry, &set->all) {
		const struct counter *counter = *entry;

		if (strcasecmp(choice->name, counter->name) != 0)
			continue;
		if (counter->topic != choice->topic)
			return xasprintf("its category is '%s'",
					 agent_category_name(counter->topic));
		if (counter->type == TYPE_STRING)
			return xstrdup("it is text, which the protocol cannot carry");

		const char *lack = reading->values[counter_index(counter)].lack;
		return lack ? xstrdup(lack) : NULL;
	}
	return xstrdup(set->lack ?: "it is unknown so far; 'jitscope counters' lists them");
}

void agent_check_choices(struct agent *agent, const struct reading *reading)
{
	const struct counter_set *set = reading->set;

	if (agent->checked_program == set->program)
		return;
	agent->checked_program = set->program;
	if (set->lack && !agent->settings.choices.count)
		log_line("the agent lacks counters of process %u: %s", reading->pid, set->lack);
	vec_foreach(choice, &agent->settings.choices) {
		cleanup(freep) char *problem = choice_problem(choice, reading);

		if (problem)
			log_line("the agent cannot send the counter '%s/%s' of process %u: %s",
				 agent_category_name(choice->topic), choice->name, reading->pid,
				 problem);
	}
}

static unsigned wire_type(const struct counter *counter)
{
	if (counter->type == TYPE_DOUBLE)
		return WIRE_DOUBLE;
	if (counter->type == TYPE_WORD)
		return WIRE_WORD;
	return counter->type == TYPE_INT && counter->unit != UNIT_US ? WIRE_INT : WIRE_LONG;
}

static unsigned wire_unit(const struct counter *counter)
{
	if (counter_unit_ns(counter->unit))
		return WIRE_TIME;
	return counter->unit == UNIT_BYTES   ? WIRE_QUANTITY
	       : counter->unit == UNIT_COUNT ? WIRE_EVENT
	       : counter->unit == UNIT_HERTZ ? WIRE_CONFIGURATION
					     : WIRE_NO_UNIT;
}

static uint64_t wire_value(const struct counter *counter, const struct counter_value *value)
{
	if (counter->unit == UNIT_NS)
		return value->integer / WIRE_TICK_NS;
	return (uint64_t)value->integer * (counter->unit == UNIT_US ? NS_PER_US / WIRE_TICK_NS : 1);
}

static void agent_write_header(struct agent *agent, const struct reading *reading,
			       struct bytes *out)
{
	static const unsigned variances[] = { [VARIANCE_VARIABLE] = WIRE_VARIABLE,
					      [VARIANCE_MONOTONIC] = WIRE_MONOTONIC,
					      [VARIANCE_CONSTANT] = WIRE_CONSTANT };

	agent->set = counter_set_ref(reading->set);
	vec_foreach(counter, &agent->set->all)
		if (agent_sends(agent, reading, *counter))
			vec_push(&agent->columns, (struct column){ .counter = *counter });
	bytes_add_uint(out, agent->columns.count, sizeof(int16_t));
	vec_foreach(column, &agent->columns) {
		const struct counter *counter = column->counter;

		bytes_add_uint(out, counter->topic, sizeof(int32_t));
		bytes_add_uint(out, strlen(counter->name), sizeof(int32_t));
		bytes_add(out, counter->name, strlen(counter->name));
		bytes_add_uint(out, wire_type(counter), sizeof(int32_t));
		bytes_add_uint(out, wire_unit(counter), sizeof(int32_t));
		bytes_add_uint(out, variances[counter->variance], sizeof(int32_t));
		bytes_add_uint(out, column - agent->columns.items, sizeof(int16_t));
	}
}

static void agent_follow_set(struct agent *agent, struct counter_set *set)
{
	if (agent->newest_set == set)
		return;
	counter_set_unref(agent->newest_set);
	agent->newest_set = counter_set_ref(set);
	vec_foreach(column, &agent->columns) {
		const struct counter *same = counter_set_find_same(set, column->counter);

		column->index = same ? counter_index(same) : SIZE_MAX;
	}
}

/* The first comparison spares a look at most counters. */
static bool column_has_sent(const struct column *column, const struct counter_value *value)
{
	return column->was_sent &&
	       (column->last.integer == value->integer ||
		wire_value(column->counter, &column->last) == wire_value(column->counter, value));
}

static void agent_write_sample(struct agent *agent, const struct reading *reading,
			       struct bytes *out)
{
	agent_follow_set(agent, reading->set);
	bytes_add_uint(out, reading->vitals.time_ns / WIRE_TICK_NS, sizeof(int64_t));
	vec_foreach(column, &agent->columns) {
		const struct counter_value *value =
			column->index == SIZE_MAX ? NULL : &reading->values[column->index];

		if (!value || value->lack || column_has_sent(column, value))
			continue;

		size_t size =
			wire_type(column->counter) == WIRE_INT ? sizeof(int32_t) : sizeof(int64_t);
		column->was_sent = true;
		column->last = *value;
		bytes_add_uint(out, column - agent->columns.items, sizeof(int16_t));
		bytes_add_uint(out, size, sizeof(int16_t));
		bytes_add_uint(out, wire_value(column->counter, value), size);
	}
	bytes_add_uint(out, END_OF_SAMPLE, sizeof(int16_t));
}

/* The protocol has no way to add a counter, so one that was asked for needs a new connection. */
static bool agent_header_is_stale(const struct agent *agent, const struct reading *reading)
{
	const struct counter_set *set = reading->set;
	size_t count = 0;

	if (set->program != agent->set->program)
		return true;
	if (!agent->settings.choices.count)
		return false;
	vec_foreach(counter, &set->all)
		count += agent_sends(agent, reading, *counter);
	return count > agent->columns.count;
}

static int agent_connect(struct agent *agent)
{
	const struct endpoint *to = &agent->settings.address;
	const struct timeval stall = { .tv_sec = STALL_S };
	const int on = 1, stall_ms = STALL_S * 1000, buffer_bytes = SEND_BUFFER_BYTES;

	agent->connected_ns = clock_now_ns();
	agent->fd = socket(to->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (agent->fd < 0 ||
	    setsockopt(agent->fd, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof(stall)) ||
	    setsockopt(agent->fd, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(buffer_bytes)) ||
	    setsockopt(agent->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    setsockopt(agent->fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &stall_ms, sizeof(stall_ms)) ||
	    connect(agent->fd, (const struct sockaddr *)&to->address, to->size))
		return errno == EINPROGRESS ? -ETIMEDOUT : -errno;
	return 0;
}

static int agent_transmit(struct agent *agent, const struct reading *reading)
{
	cleanup(bytes_deinit) struct bytes out = { 0 };

	if (agent->set && agent_header_is_stale(agent, reading))
		agent_disconnect(agent);
	if (!agent->set) {
		int err = agent_connect(agent);

		if (err)
			return err;
		agent_write_header(agent, reading, &out);
	}
	agent_write_sample(agent, reading, &out);

	ssize_t sent = send(agent->fd, out.data, out.size, MSG_NOSIGNAL);
	if (sent < 0 && errno != EAGAIN)
		return -errno;
	return sent == (ssize_t)out.size ? 0 : -ETIMEDOUT;
}

bool agent_send(struct agent *agent, const struct reading *reading)
{
	int err = agent_transmit(agent, reading);
	uint64_t now_ns = clock_now_ns(), period_ns = NS_PER_S / agent->settings.hz;

	if (!err) {
		/* A receiver that accepts and then hangs up must not end the back-off. */
		if (agent->is_failing && now_ns > agent->connected_ns + 2 * NS_PER_S) {
			log_line("the agent sends the counters of process %u again", reading->pid);
			agent->is_failing = false;
			agent->retry_ns = 0;
		}
		agent->due_ns =
			(agent->due_ns + period_ns > now_ns ? agent->due_ns : now_ns) + period_ns;
		return true;
	}
	if (!agent->is_failing)
		log_line("the agent cannot send the counters of process %u to %s: %s; it keeps "
			 "trying",
			 reading->pid, endpoint_text(&agent->settings.address).text,
			 strerror(-err));
	agent_disconnect(agent);
	agent->is_failing = true;
	agent->retry_ns = MIN(MAX(2 * agent->retry_ns, RETRY_MIN_NS), RETRY_MAX_NS);
	agent->due_ns = now_ns + agent->retry_ns;
	return false;
}

uint64_t agent_due_ns(const struct agent *agent)
{
	return agent->due_ns;
}
