#include "trace/perfdata/record.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/cursor.h"

#define WORD sizeof(uint64_t)
#define HEADER_SIZE sizeof(struct perf_event_header)

/* The fields that end every other kernel record, if the event has sample_id_all. */
#define TRAILER_FIELDS                                                                             \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* The fields are a constant, so this is quicker than the call that counting bits compiles to. */
static inline __attribute__((always_inline)) size_t words_for(const struct perf_event_attr *attr,
							      uint64_t fields)
{
	size_t count = 0;

#pragma GCC unroll 8
	for (int left = __builtin_popcountll(fields); left; left--, fields &= fields - 1)
		count += !!(attr->sample_type & fields & -fields);
	return count;
}

static size_t trailer_size(const struct perf_event_attr *attr)
{
	return attr->sample_id_all ? words_for(attr, TRAILER_FIELDS) * WORD : 0;
}

/* The word at a byte offset; `otherwise` if it is outside the record's body. */
static uint64_t word_at(const void *bytes, size_t size, size_t offset, uint64_t otherwise)
{
	if (offset >= HEADER_SIZE && offset < size && size - offset >= WORD)
		memcpy(&otherwise, (const char *)bytes + offset, WORD);
	return otherwise;
}

/* All events of a recording keep the id in the same place, so the first one's layout finds it. */
static uint64_t find_id(const struct perf_event_attr *attr, bool is_sample, const void *bytes,
			size_t size)
{
	const uint64_t before =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

	if (!is_sample && !attr->sample_id_all)
		return 0;
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER)
		return word_at(bytes, size, is_sample ? HEADER_SIZE : size - WORD, 0);
	if (!(attr->sample_type & PERF_SAMPLE_ID))
		return 0;
	if (is_sample)
		return word_at(bytes, size, HEADER_SIZE + words_for(attr, before) * WORD, 0);
	return word_at(bytes, size, size - (words_for(attr, after) + 1) * WORD, 0);
}

static const struct hr_event_info *find_event(const struct hr_event_set *events, bool is_sample,
					      const void *bytes, size_t size)
{
	const struct hr_event_info *first = events->list.count ? events->list.items[0] : NULL;
	const struct hr_event_info *found;
	uint64_t id;

	if (events->list.count <= 1 || events->list.items[1]->synthesized)
		return first;
	/* Records that the tool made up have an id of zero. */
	id = find_id(&first->attr, is_sample, bytes, size);
	found = id ? hr_event_set_find(events, id) : first;
	return found || is_sample ? found : first;
}

const struct hr_event_info *hr_record_event(const struct hr_event_set *events, const void *bytes,
					    size_t size)
{
	uint32_t type;

	memcpy(&type, bytes, sizeof(type));
	return find_event(events, type == PERF_RECORD_SAMPLE, bytes, size);
}

uint64_t hr_record_time(const struct hr_event_set *events, const void *bytes, size_t size)
{
	const uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	const struct hr_event_info *event;
	uint32_t type;

	memcpy(&type, bytes, sizeof(type));
	if (type >= HR_RECORD_USER_START)
		return HR_NO_TIME;
	event = find_event(events, type == PERF_RECORD_SAMPLE, bytes, size);
	if (!event || !(event->attr.sample_type & PERF_SAMPLE_TIME))
		return HR_NO_TIME;
	if (type == PERF_RECORD_SAMPLE)
		return word_at(bytes, size, HEADER_SIZE + words_for(&event->attr, before) * WORD,
			       HR_NO_TIME);
	if (!event->attr.sample_id_all)
		return HR_NO_TIME;
	return word_at(bytes, size,
		       size - words_for(&event->attr, TRAILER_FIELDS & ~PERF_SAMPLE_TID) * WORD,
		       HR_NO_TIME);
}

/* Callers index the result, so it must be aligned, as the kernel always leaves it. */
static const void *aligned_array(struct hr_cursor *in, uint64_t count, size_t item_size)
{
	if (count && (uintptr_t)in->at % WORD)
		in->failed = true;
	return hr_cursor_array(in, count, item_size);
}

static inline void optional_word(struct hr_cursor *in, uint64_t present, uint64_t *value)
{
	if (present)
		*value = hr_cursor_u64(in);
}

static inline void parse_task_and_time(struct hr_cursor *in, uint64_t type,
				       struct hr_sample *sample)
{
	if (type & PERF_SAMPLE_TID) {
		sample->pid = hr_cursor_u32(in);
		sample->tid = hr_cursor_u32(in);
	}
	optional_word(in, type & PERF_SAMPLE_TIME, &sample->time);
}

static inline void parse_ids_and_cpu(struct hr_cursor *in, uint64_t type, struct hr_sample *sample)
{
	optional_word(in, type & PERF_SAMPLE_ID, &sample->id);
	optional_word(in, type & PERF_SAMPLE_STREAM_ID, &sample->stream_id);
	if (type & PERF_SAMPLE_CPU) {
		sample->cpu = hr_cursor_u32(in);
		hr_cursor_u32(in);
	}
}

static void parse_read(struct hr_cursor *in, uint64_t format, struct hr_sample *sample)
{
	size_t times = __builtin_popcountll(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	size_t each = 1 + __builtin_popcountll(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
	size_t start = hr_cursor_offset(in);
	uint64_t count = 1;

	sample->read = (const uint64_t *)in->at;
	optional_word(in, format & PERF_FORMAT_GROUP, &count);
	hr_cursor_array(in, times, WORD);
	hr_cursor_array(in, count, each * WORD);
	sample->read_words = (hr_cursor_offset(in) - start) / WORD;
}

static void parse_regs(struct hr_cursor *in, uint64_t mask, struct hr_regs *regs)
{
	regs->abi = hr_cursor_u64(in);
	if (regs->abi == PERF_SAMPLE_REGS_ABI_NONE || !mask)
		return;
	regs->mask = mask;
	regs->values = aligned_array(in, __builtin_popcountll(mask), WORD);
}

static void parse_branches(struct hr_cursor *in, uint64_t branch_type, struct hr_sample *sample)
{
	const uint64_t with_counters = 1 << 19; /* PERF_SAMPLE_BRANCH_COUNTERS, since Linux 6.8 */

	sample->branch_count = hr_cursor_u64(in);
	if (branch_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		hr_cursor_u64(in);
	if (sample->branch_count)
		sample->branches =
			aligned_array(in, sample->branch_count, sizeof(struct hr_branch));
	if (branch_type & with_counters)
		hr_cursor_array(in, sample->branch_count, WORD);
}

static void parse_user_stack(struct hr_cursor *in, struct hr_sample *sample)
{
	uint64_t room = hr_cursor_u64(in);

	if (!room)
		return;
	sample->user_stack = hr_cursor_bytes(in, room);
	sample->user_stack_size = hr_cursor_u64(in);
	if (sample->user_stack_size > room)
		in->failed = true;
}

static void parse_rare_fields(struct hr_cursor *in, const struct perf_event_attr *attr,
			      struct hr_sample *sample)
{
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_BRANCH_STACK)
		parse_branches(in, attr->branch_sample_type, sample);
	if (type & PERF_SAMPLE_REGS_USER)
		parse_regs(in, attr->sample_regs_user, &sample->user_regs);
	if (type & PERF_SAMPLE_STACK_USER)
		parse_user_stack(in, sample);
	optional_word(in, type & PERF_SAMPLE_WEIGHT_TYPE, &sample->weight);
	if (type & PERF_SAMPLE_WEIGHT_STRUCT) {
		sample->insn_latency = sample->weight >> 32;
		sample->weight &= UINT32_MAX;
	}
	optional_word(in, type & PERF_SAMPLE_DATA_SRC, &sample->data_src);
	optional_word(in, type & PERF_SAMPLE_TRANSACTION, &sample->transaction);
	if (type & PERF_SAMPLE_REGS_INTR)
		parse_regs(in, attr->sample_regs_intr, &sample->intr_regs);
	optional_word(in, type & PERF_SAMPLE_PHYS_ADDR, &sample->phys_addr);
	optional_word(in, type & PERF_SAMPLE_CGROUP, &sample->cgroup);
	optional_word(in, type & PERF_SAMPLE_DATA_PAGE_SIZE, &sample->data_page_size);
	optional_word(in, type & PERF_SAMPLE_CODE_PAGE_SIZE, &sample->code_page_size);
	if (type & PERF_SAMPLE_AUX) {
		sample->aux_size = hr_cursor_u64(in);
		sample->aux = hr_cursor_bytes(in, sample->aux_size);
	}
}

static void parse_chain(struct hr_cursor *in, struct hr_record *record)
{
	uint64_t count = hr_cursor_u64(in);
	const uint64_t *chain = aligned_array(in, count, WORD);

	if (!in->failed && count >= 2 && chain[count - 2] == HR_CONTEXT_USER_DEFERRED) {
		record->cookie = chain[count - 1];
		count -= 2;
	}
	record->sample.callchain = chain;
	record->sample.callchain_count = count;
}

static void parse_deferred_chain(struct hr_cursor *in, struct hr_record *record)
{
	record->cookie = hr_cursor_u64(in);
	parse_chain(in, record);
}

static void parse_sample(struct hr_cursor *in, struct hr_record *record)
{
	struct hr_sample *sample = &record->sample;
	const struct perf_event_attr *attr = &sample->event->attr;
	uint64_t type = attr->sample_type;

	sample->period = attr->sample_period;
	optional_word(in, type & PERF_SAMPLE_IDENTIFIER, &sample->id);
	optional_word(in, type & PERF_SAMPLE_IP, &sample->ip);
	parse_task_and_time(in, type, sample);
	optional_word(in, type & PERF_SAMPLE_ADDR, &sample->addr);
	parse_ids_and_cpu(in, type, sample);
	optional_word(in, type & PERF_SAMPLE_PERIOD, &sample->period);
	if (type & PERF_SAMPLE_READ)
		parse_read(in, attr->read_format, sample);
	if (type & PERF_SAMPLE_CALLCHAIN)
		parse_chain(in, record);
	if (type & PERF_SAMPLE_RAW) {
		sample->raw_size = hr_cursor_u32(in);
		sample->raw = hr_cursor_bytes(in, sample->raw_size);
	}
	parse_rare_fields(in, attr, sample);
}

static void parse_mmap(struct hr_cursor *in, struct hr_record *record)
{
	struct hr_mmap_record *map = &record->mmap;

	map->pid = hr_cursor_u32(in);
	map->tid = hr_cursor_u32(in);
	map->start = hr_cursor_u64(in);
	map->size = hr_cursor_u64(in);
	map->offset = hr_cursor_u64(in);
	map->prot = PROT_READ | (record->misc & PERF_RECORD_MISC_MMAP_DATA ? 0 : PROT_EXEC);
	if (record->type == PERF_RECORD_MMAP2) {
		if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
			map->build_id_size = HR_MIN((uint8_t)hr_cursor_u32(in), HR_BUILD_ID_MAX);
			map->build_id = hr_cursor_bytes(in, HR_BUILD_ID_MAX);
		} else {
			map->major = hr_cursor_u32(in);
			map->minor = hr_cursor_u32(in);
			map->inode = hr_cursor_u64(in);
			map->generation = hr_cursor_u64(in);
		}
		map->prot = hr_cursor_u32(in);
		map->flags = hr_cursor_u32(in);
	}
	map->path = hr_cursor_string(in);
}

static void parse_comm(struct hr_cursor *in, struct hr_record *record)
{
	record->comm.pid = hr_cursor_u32(in);
	record->comm.tid = hr_cursor_u32(in);
	record->comm.name = hr_cursor_string(in);
	record->comm.exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
}

static void parse_task(struct hr_cursor *in, struct hr_record *record)
{
	hr_cursor_read(in, &record->task, sizeof(record->task));
}

static void parse_lost(struct hr_cursor *in, struct hr_record *record)
{
	optional_word(in, record->type == PERF_RECORD_LOST, &record->lost.id);
	record->lost.count = hr_cursor_u64(in);
}

static void parse_switch(struct hr_cursor *in, struct hr_record *record)
{
	bool wide = record->type == PERF_RECORD_SWITCH_CPU_WIDE;

	record->context_switch.other_pid = wide ? (int32_t)hr_cursor_u32(in) : -1;
	record->context_switch.other_tid = wide ? (int32_t)hr_cursor_u32(in) : -1;
	record->context_switch.out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	record->context_switch.preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
}

static void parse_ksymbol(struct hr_cursor *in, struct hr_record *record)
{
	record->ksymbol.address = hr_cursor_u64(in);
	record->ksymbol.size = hr_cursor_u32(in);
	record->ksymbol.type = hr_cursor_u16(in);
	record->ksymbol.flags = hr_cursor_u16(in);
	record->ksymbol.name = hr_cursor_string(in);
}

static void parse_bpf_event(struct hr_cursor *in, struct hr_record *record)
{
	record->bpf_event.type = hr_cursor_u16(in);
	record->bpf_event.flags = hr_cursor_u16(in);
	record->bpf_event.id = hr_cursor_u32(in);
	record->bpf_event.tag = hr_cursor_bytes(in, 8);
}

static void parse_text_poke(struct hr_cursor *in, struct hr_record *record)
{
	struct hr_text_poke_record *poke = &record->text_poke;

	poke->address = hr_cursor_u64(in);
	poke->old_size = hr_cursor_u16(in);
	poke->new_size = hr_cursor_u16(in);
	poke->old_bytes = hr_cursor_bytes(in, poke->old_size);
	poke->new_bytes = hr_cursor_bytes(in, poke->new_size);
}

static void parse_aux(struct hr_cursor *in, struct hr_record *record)
{
	hr_cursor_read(in, &record->aux, sizeof(record->aux));
}

static void parse_itrace_start(struct hr_cursor *in, struct hr_record *record)
{
	hr_cursor_read(in, &record->itrace_start, sizeof(record->itrace_start));
}

static void parse_auxtrace_info(struct hr_cursor *in, struct hr_record *record)
{
	record->auxtrace_info.type = hr_cursor_u32(in);
	hr_cursor_u32(in);
	record->auxtrace_info.count = hr_cursor_left(in) / WORD;
	record->auxtrace_info.words = aligned_array(in, record->auxtrace_info.count, WORD);
}

static void parse_auxtrace(struct hr_cursor *in, struct hr_record *record)
{
	hr_cursor_read(in, &record->auxtrace, sizeof(record->auxtrace));
}

static void parse_time_conv(struct hr_cursor *in, struct hr_record *record)
{
	bool whole = hr_cursor_left(in) >= sizeof(record->time_conv);

	hr_cursor_read(in, &record->time_conv,
		       whole ? sizeof(record->time_conv)
			     : offsetof(struct hr_time_conv_body, cycles));
}

#define KERNEL(name, parse) [PERF_RECORD_##name] = { #name, parse }
#define TOOL(name, parse) [HR_RECORD_##name] = { #name, parse }
#define HEADER(name) [HR_RECORD_HEADER_##name] = { #name, NULL }

static const struct {
	const char *name;
	void (*parse)(struct hr_cursor *in, struct hr_record *record);
} kinds[HR_RECORD_TYPE_END] = {
	KERNEL(MMAP, parse_mmap),
	KERNEL(LOST, parse_lost),
	KERNEL(COMM, parse_comm),
	KERNEL(EXIT, parse_task),
	KERNEL(THROTTLE, NULL),
	KERNEL(UNTHROTTLE, NULL),
	KERNEL(FORK, parse_task),
	KERNEL(READ, NULL),
	KERNEL(SAMPLE, parse_sample),
	KERNEL(MMAP2, parse_mmap),
	KERNEL(AUX, parse_aux),
	KERNEL(ITRACE_START, parse_itrace_start),
	KERNEL(LOST_SAMPLES, parse_lost),
	KERNEL(SWITCH, parse_switch),
	KERNEL(SWITCH_CPU_WIDE, parse_switch),
	KERNEL(NAMESPACES, NULL),
	KERNEL(KSYMBOL, parse_ksymbol),
	KERNEL(BPF_EVENT, parse_bpf_event),
	KERNEL(CGROUP, NULL),
	KERNEL(TEXT_POKE, parse_text_poke),
	KERNEL(AUX_OUTPUT_HW_ID, NULL),
	TOOL(CALLCHAIN_DEFERRED, parse_deferred_chain),
	HEADER(ATTR),
	HEADER(EVENT_TYPE),
	HEADER(TRACING_DATA),
	HEADER(BUILD_ID),
	TOOL(FINISHED_ROUND, NULL),
	TOOL(ID_INDEX, NULL),
	TOOL(AUXTRACE_INFO, parse_auxtrace_info),
	TOOL(AUXTRACE, parse_auxtrace),
	TOOL(AUXTRACE_ERROR, NULL),
	TOOL(THREAD_MAP, NULL),
	TOOL(CPU_MAP, NULL),
	TOOL(STAT_CONFIG, NULL),
	TOOL(STAT, NULL),
	TOOL(STAT_ROUND, NULL),
	TOOL(EVENT_UPDATE, NULL),
	TOOL(TIME_CONV, parse_time_conv),
	HEADER(FEATURE),
	TOOL(COMPRESSED, NULL),
	TOOL(FINISHED_INIT, NULL),
	TOOL(COMPRESSED2, NULL),
	TOOL(BPF_METADATA, NULL),
};

bool hr_record_type_is_known(uint32_t type)
{
	return type < HR_ARRAY_SIZE(kinds) && kinds[type].name;
}

const char *hr_record_type_name(uint32_t type)
{
	return hr_record_type_is_known(type) ? kinds[type].name : "UNKNOWN";
}

/* A record too short for a trailer has none: some tools leave it off those that they make up. */
static void parse_trailer(struct hr_record *record)
{
	const struct perf_event_attr *attr = &record->sample.event->attr;
	size_t size = trailer_size(attr);
	struct hr_cursor in;

	if (!size || record->size < HEADER_SIZE + size)
		return;
	in = hr_cursor_of((const char *)record->bytes + record->size - size, size);
	parse_task_and_time(&in, attr->sample_type, &record->sample);
	parse_ids_and_cpu(&in, attr->sample_type, &record->sample);
	optional_word(&in, attr->sample_type & PERF_SAMPLE_IDENTIFIER, &record->sample.id);
}

struct hr_error *hr_record_parse(const struct hr_event_set *events, const void *bytes, size_t size,
				 struct hr_record *record)
{
	struct hr_cursor in = hr_cursor_of(bytes, size);
	struct perf_event_header header;
	bool is_sample;

	hr_cursor_read(&in, &header, sizeof(header));
	is_sample = header.type == PERF_RECORD_SAMPLE;
	/* For an initializer, gcc emits a string instruction that takes as long as all the rest. */
	explicit_bzero(record, sizeof(*record));
	record->type = header.type;
	record->misc = record->sample.misc = header.misc;
	record->size = size;
	record->bytes = bytes;
	record->sample.pid = record->sample.tid = record->sample.cpu = -1;
	record->sample.time = HR_NO_TIME;
	record->sample.cpumode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (!in.failed && header.type < HR_RECORD_USER_START)
		record->sample.event = find_event(events, is_sample, bytes, size);
	if (is_sample && !record->sample.event)
		return hr_error_code(ENOENT, "a sample belongs to no known event");
	if (!is_sample && record->sample.event)
		parse_trailer(record);
	if (header.type < HR_ARRAY_SIZE(kinds) && kinds[header.type].parse)
		kinds[header.type].parse(&in, record);
	if (in.failed)
		return hr_error_code(EBADMSG, "a %s record of %zu bytes cannot hold its fields",
				     hr_record_type_name(header.type), size);
	return NULL;
}
