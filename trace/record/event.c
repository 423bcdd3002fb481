#include "trace/record/event.h"

#include <errno.h>

#include "base/text.h"
#include "trace/record/auxtrace.h"

static void event_destroy(struct hr_event *event)
{
	free(event->name);
	free(event->group_name);
	free(event->filter);
	free(event->pmu);
	free(event->cpus);
	free(event->tracepoint);
	free(event->sink);
	HR_VEC_DEINIT(&event->descriptors);
	free(event);
}

HR_DEFINE_CLEANUP(struct hr_event, event_destroy)

void hr_event_list_truncate(struct hr_event_list *list, size_t count)
{
	while (list->events.count > count)
		event_destroy(list->events.items[--list->events.count]);
}

void hr_event_list_deinit(struct hr_event_list *list)
{
	hr_event_list_truncate(list, 0);
	HR_VEC_DEINIT(&list->events);
}

struct hr_error *hr_event_rename(struct hr_event *event, const char *name)
{
	char *copy = HR_OR_NOMEM(strdup(name));

	free(event->name);
	event->name = copy;
	return NULL;
}

struct hr_error *hr_event_list_add_attr(struct hr_event_list *list, const char *name,
					const struct perf_event_attr *attr, struct hr_event **added)
{
	HR_CLEANUP(event_destroy_ptr)
	struct hr_event *event = HR_OR_NOMEM(calloc(1, sizeof(*event)));

	HR_TRY(hr_event_rename(event, name));
	event->attr = *attr;
	event->attr.size = sizeof(*attr);
	event->attr.exclude_guest = 1;
	if (attr->type == PERF_TYPE_TRACEPOINT ||
	    (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT)) {
		event->attr.sample_type |=
			PERF_SAMPLE_RAW | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
		event->attr.sample_period = 1;
	}
	HR_VEC_PUSH(&list->events, event);
	*added = HR_TAKE(event);
	return NULL;
}

struct hr_error *hr_event_list_add_tracepoint(struct hr_event_list *list, const char *name,
					      uint64_t id, struct hr_event **event)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = id };

	HR_TRY(hr_event_list_add_attr(list, name, &attr, event));
	(*event)->tracepoint = HR_OR_NOMEM(strdup(name));
	return NULL;
}

struct hr_error *hr_event_list_add_default(struct hr_event_list *list)
{
	HR_TRY(hr_event_list_parse(list, "cycles"));
	for (size_t i = list->last_parsed; i < list->events.count; i++)
		list->events.items[i]->is_default = list->events.items[i]->most_precise = true;
	return NULL;
}

struct hr_error *hr_filter_join(char **filter, const char *more, bool is_tracepoint)
{
	char *joined = *filter ? hr_format(is_tracepoint ? "(%s) && (%s)" : "%s,%s", *filter, more)
			       : strdup(more);

	free(*filter);
	*filter = joined;
	return joined ? NULL : hr_error_nomem();
}

static struct hr_error *add_filter(struct hr_event *event, const char *filter)
{
	bool is_tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT;

	if (!is_tracepoint && !hr_aux_kind_of(event))
		return hr_error_new("--filter follows '%s', but only tracepoints, probes and "
				    "hardware traces take one",
				    event->name);
	return hr_filter_join(&event->filter, filter, is_tracepoint);
}

struct hr_error *hr_event_list_filter(struct hr_event_list *list, const char *filter)
{
	if (list->last_parsed >= list->events.count)
		return hr_error_new("--filter must follow the -e EVENT that it is for");
	for (size_t i = list->last_parsed; i < list->events.count; i++)
		HR_TRY(add_filter(list->events.items[i], filter));
	return NULL;
}

struct hr_event *hr_event_list_find(const struct hr_event_list *list, const char *name)
{
	for (size_t i = 0; i < list->events.count; i++) {
		if (!strcmp(list->events.items[i]->name, name))
			return list->events.items[i];
	}
	return NULL;
}
