/* Events as users write them after -e, in perf's grammar, and the list that a recorder opens. */
#pragma once

#include <linux/perf_event.h>

#include "base/cpus.h"
#include "base/vec.h"

enum hr_call_graph_mode {
	HR_CALL_GRAPH_UNSET,
	HR_CALL_GRAPH_NONE,
	HR_CALL_GRAPH_FP,
	HR_CALL_GRAPH_DWARF,
	HR_CALL_GRAPH_LBR,
};

struct hr_call_graph {
	enum hr_call_graph_mode mode;
	uint32_t stack_bytes; /* copied with each sample, for DWARF */
	uint16_t max_depth;   /* 0 for the kernel's limit */
};

/* Reads "fp[,DEPTH]", "dwarf[,BYTES]", "lbr" or "no". */
HR_MUST_USE struct hr_error *hr_call_graph_parse(const char *text, struct hr_call_graph *graph);

/* An event's term overrides the command line's option, if it was given. */
enum hr_choice {
	HR_UNCHOSEN,
	HR_YES,
	HR_NO
};

/* One opened copy of an event. */
struct hr_event_descriptor {
	int fd;
	int cpu; /* -1 for any */
	int tid; /* -1 for all */
	uint64_t id;
};

struct hr_event {
	char *name;
	/* What was asked for; hr_recorder_open() completes it from the options. */
	struct perf_event_attr attr;
	struct hr_event *leader; /* of its group; NULL outside one; a leader points to itself */
	char *group_name;
	char *filter;
	char *pmu;	      /* its folder in sysfs, if it was named by one */
	struct hr_cpus *cpus; /* the only ones on which its PMU counts; NULL for all */
	char *tracepoint;     /* "system:event" if tracefs has its format */
	char *sink;	      /* CoreSight's "@sink" */
	/* Open it on every CPU for all processes, whatever the target is. */
	bool system_wide;

	struct hr_call_graph call_graph;
	enum hr_choice inherit;
	enum hr_choice time;
	bool chose_levels; /* a modifier said user, kernel or hypervisor */
	bool chose_guest;  /* a modifier said guest or host */
	bool chose_rate;   /* a term gave the period or the frequency */
	bool most_precise; /* :P */
	bool leader_reads; /* :S */
	bool weak_group;   /* :W */
	bool is_default;   /* nobody asked for it, so it may quietly become cpu-clock */
	bool side_band;	   /* the recorder's own: it never samples, and watches every CPU */
	bool immediate;	   /* on from the moment it is opened */

	/* Filled by hr_recorder_open(), ordered by CPU; the recorder closes them. */
	HR_VEC(struct hr_event_descriptor) descriptors;
};

/* Zeroed is empty. Events never move. */
struct hr_event_list {
	HR_VEC(struct hr_event *) events;
	size_t last_parsed;	/* where the events of the latest -e start, for --filter */
	const char *pmu_folder; /* NULL for /sys/bus/event_source/devices */
};

void hr_event_list_deinit(struct hr_event_list *list);

/*
 * Adds all that `text` names: "cycles:u,{cpu/event=0x3c/,instructions},sched:*". On failure the
 * list is as it was, and the error's code is ENOENT if a name is unknown.
 */
HR_MUST_USE struct hr_error *hr_event_list_parse(struct hr_event_list *list, const char *text);

/* The length of the first item of `text`: up to a comma outside {groups} and /terms/. */
size_t hr_event_item_length(const char *text);

/* Adds cycles, which becomes cpu-clock where there is no such counter. For a run with no -e. */
HR_MUST_USE struct hr_error *hr_event_list_add_default(struct hr_event_list *list);

/* Adds a tracepoint or a tracefs probe; `name` is its "system:event". */
HR_MUST_USE struct hr_error *hr_event_list_add_tracepoint(struct hr_event_list *list,
							  const char *name, uint64_t id,
							  struct hr_event **event);

/* Adds any other event, such as bpf-output. */
HR_MUST_USE struct hr_error *hr_event_list_add_attr(struct hr_event_list *list, const char *name,
						    const struct perf_event_attr *attr,
						    struct hr_event **event);
/* Drops all but the first `count` events. */
void hr_event_list_truncate(struct hr_event_list *list, size_t count);

/* Changes the name that the recording shows. */
HR_MUST_USE struct hr_error *hr_event_rename(struct hr_event *event, const char *name);

#define HR_EVENT_MODIFIERS "ukhGHIpPSDeW"
HR_MUST_USE struct hr_error *hr_event_apply_modifiers(struct hr_event *event,
						      const char *modifiers);

/* Applies perf's terms, such as "period=10,call-graph=fp,no-inherit", to an event. */
HR_MUST_USE struct hr_error *hr_event_apply_terms(struct hr_event *event, const char *terms);

/* Adds a condition to a filter, which starts as NULL. Those for hardware traces form a list. */
HR_MUST_USE struct hr_error *hr_filter_join(char **filter, const char *more, bool is_tracepoint);
/* Adds a --filter to the events from `last_parsed` on. */
HR_MUST_USE struct hr_error *hr_event_list_filter(struct hr_event_list *list, const char *filter);

/* The first event of that name, or NULL. */
struct hr_event *hr_event_list_find(const struct hr_event_list *list, const char *name);

/*
 * For `hookrec list`: visits the hardware, cache, software and PMU events that this machine has,
 * but no tracepoints. `kind` is perf's label, such as "Software event"; `alias` may be NULL.
 */
typedef struct hr_error *hr_event_visitor(void *context, const char *name, const char *alias,
					  const char *kind);
HR_MUST_USE struct hr_error *hr_for_each_known_event(hr_event_visitor *visit, void *context);
