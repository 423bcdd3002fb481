#include "trace/record/event_names.h"

#include <errno.h>
#include <strings.h>

#include "trace/record/auxtrace.h"
#include "trace/record/open.h"
#include "trace/record/pmu.h"

static const struct named_event {
	const char *name;
	const char *alias;
	uint32_t type;
	uint64_t config;
} named_events[] = {
#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define SOFTWARE(config) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config
	{ "branch-instructions", "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cpu-cycles", "cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "bpf-output", NULL, SOFTWARE(BPF_OUTPUT) },
	{ "cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "dummy", NULL, SOFTWARE(DUMMY) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
};

/* A cache event is CACHE[-OPERATION][-RESULT]. Each row holds the spellings of one value. */
enum {
	SPELLINGS = 5
};
typedef const char *const spellings[SPELLINGS];

static spellings caches[PERF_COUNT_HW_CACHE_MAX] = {
	[PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", "l1-d", "l1d", "L1-data" },
	[PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", "l1-i", "l1i", "L1-instruction" },
	[PERF_COUNT_HW_CACHE_LL] = { "LLC", "L2" },
	[PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", "d-tlb", "Data-TLB" },
	[PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", "i-tlb", "Instruction-TLB" },
	[PERF_COUNT_HW_CACHE_BPU] = { "branch", "bpu", "btb", "bpc" },
	[PERF_COUNT_HW_CACHE_NODE] = { "node" },
};
static spellings operations[PERF_COUNT_HW_CACHE_OP_MAX] = {
	[PERF_COUNT_HW_CACHE_OP_READ] = { "load", "loads", "read" },
	[PERF_COUNT_HW_CACHE_OP_WRITE] = { "store", "stores", "write" },
	[PERF_COUNT_HW_CACHE_OP_PREFETCH] = { "prefetch", "prefetches", "speculative-read",
					      "speculative-load" },
};
static spellings results[PERF_COUNT_HW_CACHE_RESULT_MAX] = {
	[PERF_COUNT_HW_CACHE_RESULT_ACCESS] = { "refs", "Reference", "ops", "access" },
	[PERF_COUNT_HW_CACHE_RESULT_MISS] = { "misses", "miss" },
};

/* Takes one word, and the dash after it, off `*text`. Returns its row, or -1. */
static int take_word(const char **text, spellings *rows, int count)
{
	for (int row = 0; row < count; row++) {
		for (int i = 0; i < SPELLINGS && rows[row][i]; i++) {
			size_t length = strlen(rows[row][i]);
			const char *end;

			if (strncasecmp(*text, rows[row][i], length))
				continue;
			end = *text + length;
			if (!*end || (*end == '-' && end[1])) {
				*text = *end ? end + 1 : end;
				return row;
			}
		}
	}
	return -1;
}

static uint64_t cache_config(int cache, int operation, int result)
{
	return cache | operation << 8 | result << 16;
}

static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
	int cache = take_word(&name, caches, HR_ARRAY_SIZE(caches));
	int operation = take_word(&name, operations, HR_ARRAY_SIZE(operations));
	int result = take_word(&name, results, HR_ARRAY_SIZE(results));

	if (cache < 0 || *name)
		return false;
	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = cache_config(cache, HR_MAX(operation, 0), HR_MAX(result, 0));
	return true;
}

bool hr_event_name_find(const char *name, struct perf_event_attr *attr)
{
	HR_ARRAY_FOR_EACH(event, named_events) {
		if (!strcmp(name, event->name) || (event->alias && !strcmp(name, event->alias))) {
			attr->type = event->type;
			attr->config = event->config;
			return true;
		}
	}
	return find_cache_event(name, attr);
}

void hr_event_names_offer(struct hr_nearest *nearest)
{
	HR_ARRAY_FOR_EACH(event, named_events) {
		hr_nearest_offer(nearest, event->name);
		if (event->alias)
			hr_nearest_offer(nearest, event->alias);
	}
}

static bool machine_counts(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = type,
					.config = config,
					.disabled = 1,
					.exclude_kernel = 1 };
	HR_AUTO_CLOSE int fd = hr_perf_event_open(&attr, 0, -1, -1);

	return fd >= 0;
}

static struct hr_error *visit_cache(int cache, hr_event_visitor *visit, void *context)
{
	for (int operation = 0; operation < PERF_COUNT_HW_CACHE_OP_MAX; operation++) {
		for (int miss = 0; miss < PERF_COUNT_HW_CACHE_RESULT_MAX; miss++) {
			char name[64];

			snprintf(name, sizeof(name), "%s-%s%s", caches[cache][0],
				 operations[operation][!miss], miss ? "-misses" : "");
			if (machine_counts(PERF_TYPE_HW_CACHE,
					   cache_config(cache, operation, miss)))
				HR_TRY(visit(context, name, NULL, "Hardware cache event"));
		}
	}
	return NULL;
}

static struct hr_error *visit_pmu(const char *name, hr_event_visitor *visit, void *context)
{
	HR_AUTO_FREE char *pmu = HR_OR_NOMEM(hr_format(HR_PMU_FOLDER "/%s", name));
	HR_AUTO_NAMES struct hr_names events = hr_names_in(pmu, "events");
	bool traces = hr_aux_kind_find(name);

	for (int i = traces ? -1 : 0; i < events.count; i++) {
		HR_AUTO_FREE char *event = HR_OR_NOMEM(
			hr_format("%s/%s/", name, i < 0 ? "" : events.entries[i]->d_name));

		HR_TRY(visit(context, event, NULL, "Kernel PMU event"));
	}
	return NULL;
}

struct hr_error *hr_for_each_known_event(hr_event_visitor *visit, void *context)
{
	HR_AUTO_NAMES struct hr_names pmus = hr_names_in(HR_PMU_FOLDER, "");

	HR_ARRAY_FOR_EACH(event, named_events) {
		if (event->type == PERF_TYPE_SOFTWARE)
			HR_TRY(visit(context, event->name, event->alias, "Software event"));
		else if (machine_counts(event->type, event->config))
			HR_TRY(visit(context, event->name, event->alias, "Hardware event"));
	}
	for (int cache = 0; cache < PERF_COUNT_HW_CACHE_MAX; cache++)
		HR_TRY(visit_cache(cache, visit, context));
	for (int i = 0; i < pmus.count; i++)
		HR_TRY(visit_pmu(pmus.entries[i]->d_name, visit, context));
	return NULL;
}
