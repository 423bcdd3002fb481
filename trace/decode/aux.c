#include "trace/decode/aux.h"

#include "trace/decode/format.h"

/* Where sched_switch's record has kept next_pid since 2.6.32. */
enum {
	NEXT_PID_OFFSET = 56
};

/* Adds a zeroed value if the key is new. NULL without memory. */
static void *find_or_add(struct hr_table *table, uint64_t key, size_t size)
{
	void *value = hr_table_get(table, key);

	if (value || !(value = calloc(1, size)))
		return value;

	HR_AUTO_ERROR struct hr_error *error = hr_table_put(table, key, value);

	if (!error)
		return value;
	free(value);
	return NULL;
}

static struct hr_error *note_buffer(struct hr_aux *aux, const struct hr_record *record)
{
	const struct hr_auxtrace_body *body = &record->auxtrace;
	struct hr_aux_ring *ring =
		HR_OR_NOMEM(find_or_add(&aux->rings_by_index, body->index, sizeof(*ring)));

	if (!ring->buffers.count) {
		*ring = (struct hr_aux_ring){ body->index, body->cpu, body->tid, { 0 } };
		HR_VEC_PUSH(&aux->rings, ring);
	}
	HR_VEC_PUSH(&ring->buffers, hr_aux_buffer_of(record));
	return NULL;
}

static struct hr_error *note_fragment(struct hr_aux *aux, const struct hr_record *record)
{
	const struct hr_sample *id = &record->sample;

	if (aux->type == HR_AUXTRACE_INTEL_PT && !(record->aux.flags & PERF_AUX_FLAG_TRUNCATED))
		return NULL;
	HR_VEC_PUSH(&aux->fragments, (struct hr_aux_fragment){ record->aux.offset, record->aux.size,
							       record->aux.flags, id->time, id->cpu,
							       id->pid, id->tid });
	return NULL;
}

static struct hr_error *note_switch(struct hr_aux *aux, const struct hr_sample *id, int32_t pid,
				    int32_t tid, bool announced)
{
	struct hr_aux_switches *switches = HR_OR_NOMEM(
		find_or_add(&aux->switches_by_cpu, (uint32_t)id->cpu, sizeof(*switches)));
	const struct hr_aux_switch *last =
		switches->list.count ? &switches->list.items[switches->list.count - 1] : NULL;
	uint64_t time = id->time == HR_NO_TIME ? 0 : id->time;

	if (last && last->tid == tid && !last->announced)
		return NULL;
	HR_VEC_PUSH(&switches->list, (struct hr_aux_switch){ last ? HR_MAX(time, last->time) : time,
							     pid, tid, announced });
	return NULL;
}

static struct hr_error *note_sample(struct hr_aux *aux, const struct hr_sample *sample)
{
	int32_t tid;

	aux->has_samples = true;
	if (sample->raw_size < NEXT_PID_OFFSET + sizeof(tid) ||
	    strcmp(sample->event->name, "sched:sched_switch"))
		return NULL;
	memcpy(&tid, (const char *)sample->raw + NEXT_PID_OFFSET, sizeof(tid));
	return note_switch(aux, sample, -1, tid, true);
}

struct hr_error *hr_aux_note(void *context, const struct hr_record *record)
{
	const struct hr_sample *id = &record->sample;
	struct hr_aux *aux = context;

	switch (record->type) {
	case HR_RECORD_AUXTRACE_INFO:
		aux->type = record->auxtrace_info.type;
		aux->info.count = 0;
		for (size_t i = 0; i < record->auxtrace_info.count; i++)
			HR_VEC_PUSH(&aux->info, record->auxtrace_info.words[i]);
		return NULL;
	case HR_RECORD_AUXTRACE:
		return note_buffer(aux, record);
	case PERF_RECORD_AUX:
		return note_fragment(aux, record);
	case PERF_RECORD_SAMPLE:
		return note_sample(aux, id);
	case PERF_RECORD_ITRACE_START:
		return note_switch(aux, id, record->itrace_start.pid, record->itrace_start.tid,
				   false);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		if (!record->context_switch.out)
			return note_switch(aux, id, id->pid, id->tid, false);
		if (record->type == PERF_RECORD_SWITCH)
			return NULL;
		return note_switch(aux, id, record->context_switch.other_pid,
				   record->context_switch.other_tid, true);
	default:
		return NULL;
	}
}

static int compare_rings(const void *a, const void *b)
{
	return HR_COMPARE((*(struct hr_aux_ring *const *)a)->index,
			  (*(struct hr_aux_ring *const *)b)->index);
}

void hr_aux_finish(struct hr_aux *aux)
{
	HR_VEC_SORT(&aux->rings, compare_rings);
}

void hr_aux_deinit(struct hr_aux *aux)
{
	HR_TABLE_FOR_EACH(slot, &aux->rings_by_index) {
		HR_VEC_DEINIT(&((struct hr_aux_ring *)slot->value)->buffers);
		free(slot->value);
	}
	HR_TABLE_FOR_EACH(slot, &aux->switches_by_cpu) {
		HR_VEC_DEINIT(&((struct hr_aux_switches *)slot->value)->list);
		free(slot->value);
	}
	hr_table_deinit(&aux->rings_by_index);
	hr_table_deinit(&aux->switches_by_cpu);
	HR_VEC_DEINIT(&aux->info);
	HR_VEC_DEINIT(&aux->rings);
	HR_VEC_DEINIT(&aux->fragments);
}

const struct hr_aux_switches *hr_aux_switches_of(const struct hr_aux *aux, int32_t cpu)
{
	static const struct hr_aux_switches none;
	const struct hr_aux_switches *switches = hr_table_get(&aux->switches_by_cpu, (uint32_t)cpu);

	return switches ? switches : &none;
}

/* Both work in two halves, as the kernel's perf_event.h prescribes, so that nothing overflows. */
uint64_t hr_ticks_to_ns(const struct hr_time_conv_body *clock, uint64_t ticks)
{
	unsigned int shift = clock->shift & 63;
	uint64_t low = ticks & ((1ull << shift) - 1);

	if (!clock->mult)
		return ticks;
	return clock->zero + (ticks >> shift) * clock->mult + (low * clock->mult >> shift);
}

uint64_t hr_ns_to_ticks(const struct hr_time_conv_body *clock, uint64_t ns)
{
	unsigned int shift = clock->shift & 63;
	uint64_t span = ns - clock->zero;

	if (!clock->mult)
		return ns;
	/* Side-band that describes what was there before has time zero. */
	if (!ns || (int64_t)span < 0)
		return 0;
	return (span / clock->mult << shift) + (span % clock->mult << shift) / clock->mult;
}
