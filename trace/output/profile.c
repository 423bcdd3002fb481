#include "base/handover.h"
#include "trace/output/frame_store.h"
#include "trace/output/view.h"

enum {
	DEPTH_LIMIT = 2 * HR_FRAME_LIMIT
};

/* What counting needs of a sample, so that it need not ask the machine as it then stood. */
struct taken {
	const struct hr_event_info *event;
	uint64_t time, period;
	int32_t pid, tid;
	char names[2][sizeof(((struct hr_task *)0)->comm)]; /* the thread's and the process's */
	uint16_t count;
	uint16_t sampled;	/* the spot that the weight belongs to */
	uint16_t first_unwound; /* by DWARF, as all after it are */
	struct hr_spot spots[];
};

/* A sample's stack, which waits for the memory that counting it needs. */
struct built {
	size_t event;
	uint64_t key;
	struct hr_stack stack;
};

struct known_task {
	char name[sizeof(((struct hr_task *)0)->comm)];
	const struct hr_profile_frame *frame;
};

struct hr_profile {
	struct hr_profile_options options;
	struct hr_machine *machine;

	/* For taking samples. */
	struct hr_locator locator;
	struct hr_frame frames[HR_FRAME_LIMIT];
	struct hr_handover handover;

	/* For counting them. */
	HR_VEC(struct hr_event_profile) events;
	struct hr_frame_store store;
	struct hr_arena arena;	     /* of stacks */
	struct hr_table task_names;  /* by id, to a frame */
	struct hr_buf built;	     /* the stacks of a batch */
	struct known_task tasks[64]; /* by id */
	size_t depth, self;
	const struct hr_profile_frame *stack[DEPTH_LIMIT + 2 * (HR_INLINE_LIMIT + 1) + 1];
	struct hr_memo memo;
};

static struct hr_error *push_frame(struct hr_profile *profile, const struct taken *taken, size_t at)
{
	const struct hr_profile_options *options = &profile->options;
	bool is_sampled = at == taken->sampled, is_detailed = options->inlines || options->lines;
	bool returns = is_detailed && profile->depth && !is_sampled && at < taken->first_unwound;
	bool bare = !options->lines || (options->callers_bare && !is_sampled);
	uint64_t time = HR_MIN(taken->time, HR_TIME_LATEST);
	const struct hr_spot *spot = &taken->spots[at];
	const struct hr_memo_entry *entry = hr_memo_find(&profile->memo, spot, time, returns);
	const struct hr_profile_frame *found = entry ? entry->pointer : NULL;

	if (!entry) {
		struct hr_validity valid;

		HR_TRY(hr_frame_store_look_up(&profile->store, *spot, returns, time, &found,
					      &valid));
		hr_memo_keep(&profile->memo, spot, returns, &valid)->pointer = found;
	}
	if (is_sampled)
		profile->self = profile->depth;
	if (!is_detailed) {
		profile->stack[profile->depth++] = found;
		return NULL;
	}
	for (; found; found = found->inlined_in)
		profile->stack[profile->depth++] = bare ? found->function : found;
	return NULL;
}

static struct hr_error *find_task(struct hr_profile *profile, int32_t id, const char *name,
				  const struct hr_profile_frame **frame)
{
	struct known_task *known = &profile->tasks[(uint32_t)id % HR_ARRAY_SIZE(profile->tasks)];

	if (!known->frame || memcmp(known->name, name, sizeof(known->name))) {
		HR_TRY(hr_frame_store_intern(&profile->store,
					     hr_function_named(name, "", HR_FRAME_LABEL),
					     &known->frame));
		memcpy(known->name, name, sizeof(known->name));
	}
	*frame = known->frame;
	return profile->options.task_ids ? hr_table_put(&profile->task_names, id, (void *)*frame)
					 : NULL;
}

static struct hr_error *push_task(struct hr_profile *profile, const struct taken *taken)
{
	const struct hr_profile_frame **root = &profile->stack[profile->depth++];
	struct hr_profile_frame numbered;

	if (profile->options.task_ids)
		HR_TRY(find_task(profile, taken->pid, taken->names[1], root));
	HR_TRY(find_task(profile, taken->tid, taken->names[0], root));
	if (!profile->options.task_ids)
		return NULL;
	numbered = **root;
	numbered.pid = taken->pid;
	numbered.tid = taken->tid;
	return hr_frame_store_intern(&profile->store, numbered, root);
}

static size_t depth_limit(const struct hr_profile *profile)
{
	return HR_MIN(profile->options.max_stack ?: DEPTH_LIMIT, (unsigned int)DEPTH_LIMIT);
}

static struct hr_error *build_stack(struct hr_profile *profile, const struct taken *taken)
{
	size_t limit = depth_limit(profile);

	profile->depth = 0;
	/* There is always room for the sampled frame. */
	for (size_t at = 0; at < taken->count; at++)
		if (at == taken->sampled || profile->depth + (at < taken->sampled) < limit)
			HR_TRY(push_frame(profile, taken, at));
	return push_task(profile, taken);
}

static size_t size_of_frames(const struct hr_stack *stack)
{
	return stack->depth * sizeof(stack->frames[0]);
}

static struct hr_error *build_sample(struct hr_profile *profile, const struct taken *taken)
{
	struct hr_event_profile *event;
	struct built *built;
	uint64_t key = 0;

	while (profile->events.count <= taken->event->index)
		HR_OR_NOMEM(HR_VEC_ADD(&profile->events));
	event = &profile->events.items[taken->event->index];
	if (!event->event)
		event->first_time = taken->time;
	event->last_time = taken->time;
	event->event = taken->event;
	HR_TRY(build_stack(profile, taken));
	built = (void *)HR_OR_NOMEM(hr_buf_reserve(
		&profile->built, sizeof(*built) + profile->depth * sizeof(profile->stack[0])));
	for (size_t i = 0; i < profile->depth; i++) {
		built->stack.frames[i] = profile->stack[i];
		key = ((key << 5 | key >> 59) ^ (uintptr_t)profile->stack[i]) *
		      0x9e3779b97f4a7c15ull;
	}
	built->event = taken->event->index;
	built->key = key;
	built->stack = (struct hr_stack){ { 1, taken->period }, profile->depth, profile->self };
	profile->built.size += sizeof(*built) + size_of_frames(&built->stack);
	if (event->by_hash.count)
		__builtin_prefetch(&event->by_hash.slots[hr_table_home(&event->by_hash, key)]);
	return NULL;
}

static struct hr_error *count_stack(struct hr_profile *profile, const struct built *built)
{
	struct hr_event_profile *event = &profile->events.items[built->event];
	size_t size = size_of_frames(&built->stack);
	struct hr_stack *stack;
	uint64_t key = built->key;

	hr_weight_add(&event->total, built->stack.weight);
	for (; (stack = hr_table_get(&event->by_hash, key)); key++) {
		if (stack->depth == built->stack.depth &&
		    !memcmp(stack->frames, built->stack.frames, size)) {
			hr_weight_add(&stack->weight, built->stack.weight);
			return NULL;
		}
	}
	stack = HR_OR_NOMEM(hr_arena_zeros(&profile->arena, sizeof(*stack) + size));
	HR_VEC_PUSH(&event->stacks, memcpy(stack, &built->stack, sizeof(*stack) + size));
	return hr_table_put(&event->by_hash, key, stack);
}

static struct hr_error *count_built(struct hr_profile *profile)
{
	const struct built *first = (const void *)profile->built.data, *built;
	const struct built *end = (const void *)(profile->built.data + profile->built.size);

	profile->built.size = 0;
	for (built = first; built < end; built = (void *)&built->stack.frames[built->stack.depth])
		__builtin_prefetch(
			hr_table_get(&profile->events.items[built->event].by_hash, built->key));
	for (built = first; built < end; built = (void *)&built->stack.frames[built->stack.depth])
		HR_TRY(count_stack(profile, built));
	return NULL;
}

static struct hr_error *count_batch(void *context, const struct hr_handover_batch *batch)
{
	const struct taken *first = (const void *)batch->items.data, *taken;
	const struct taken *end = (const void *)(batch->items.data + batch->items.size);
	struct hr_profile *profile = context;

	for (taken = first; taken < end; taken = (const void *)&taken->spots[taken->count])
		for (size_t i = 0; i < taken->count; i++)
			hr_memo_expect(&profile->memo, &taken->spots[i], false);
	hr_memo_prefetch(&profile->memo);
	for (taken = first; taken < end; taken = (const void *)&taken->spots[taken->count])
		HR_TRY(build_sample(profile, taken));
	return count_built(profile);
}

/* Gives whether all their spots are lasting. */
static bool take_run(struct hr_profile *profile, const struct hr_frame *frames, size_t count,
		     uint64_t time, struct taken *taken)
{
	struct hr_spot *spots = &taken->spots[taken->count];
	uint64_t wild_mask = profile->options.as_srcline ? UINT64_MAX : 0;
	struct hr_region_set *set = NULL;
	size_t unwound = 0;
	bool are_lasting = true;

	for (size_t i = 0; i < count; i++) {
		if (!set || set->space != frames[i].space)
			set = hr_locator_set(&profile->locator, frames[i].space);
		spots[i] = hr_locate_in(&profile->locator, set, time, frames[i].address);
		/* One remembered frame serves all wild addresses. */
		spots[i].offset &= wild_mask | -(uint64_t)!!spots[i].dso;
		are_lasting &= spots[i].is_lasting;
		unwound += frames[i].unwound;
	}
	taken->count += count;
	if (unwound < count)
		taken->first_unwound = taken->count - unwound;
	return are_lasting;
}

/* Gives whether all the spots are lasting. */
static bool take_frames(struct hr_profile *profile, const struct hr_sample *sample, size_t count,
			struct taken *taken)
{
	const struct hr_frame ip = { .address = sample->ip, .space = hr_sample_space(sample) };
	const struct hr_frame *frames = profile->frames;
	uint64_t time = hr_sample_moment(sample);
	bool are_lasting = true;
	size_t at = 0;

	/* A wait belongs to user code, though its chain starts in the kernel. */
	if (count && frames[0].space != ip.space && hr_event_is_off_cpu(sample->event)) {
		while (at < count && frames[at].space != ip.space)
			at++;
		are_lasting = take_run(profile, frames, at, time, taken);
	}
	taken->sampled = at;
	if (at == count ||
	    ((sample->event->attr.sample_type & PERF_SAMPLE_IP) && frames[at].space != ip.space))
		are_lasting &= take_run(profile, &ip, 1, time, taken);
	count = HR_MIN(count - at, depth_limit(profile) - (taken->count - at));
	return take_run(profile, frames + at, count, time, taken) && are_lasting;
}

struct hr_error *hr_profile_add(struct hr_profile *profile, const struct hr_sample *sample)
{
	/* The bounds keep sums from overflowing, whatever a file claims. A wait may take days. */
	uint64_t most =
		1ull << (sample->period >> 40 && hr_event_is_off_cpu(sample->event) ? 50 : 40);
	/* Unwinding is slow, and the first frame needs none. */
	size_t count = depth_limit(profile) == 1 && sample->user_stack_size
			       ? 0
			       : hr_sample_frames(profile->machine, sample, profile->frames);
	struct hr_buf *items = &profile->handover.next.items;
	struct taken *taken = (void *)HR_OR_NOMEM(
		hr_buf_reserve(items, sizeof(*taken) + (count + 1) * sizeof(*taken->spots)));
	bool is_lasting;

	/* One by one, since gcc would clear the whole with a slow string instruction. */
	taken->event = sample->event;
	taken->time = sample->time;
	taken->period = HR_MIN(sample->period ?: 1, most);
	taken->pid = sample->pid;
	taken->tid = sample->tid;
	taken->count = taken->first_unwound = 0;
	for (int i = 0; i <= profile->options.task_ids; i++) {
		struct hr_task task;

		hr_machine_task(profile->machine, i ? sample->pid : sample->tid,
				hr_sample_moment(sample), &task);
		memcpy(taken->names[i], task.comm, sizeof(task.comm));
	}
	is_lasting = take_frames(profile, sample, count, taken);
	items->size += sizeof(*taken) + taken->count * sizeof(*taken->spots);
	return is_lasting && profile->options.in_background
		       ? hr_handover_pump(&profile->handover)
		       : hr_handover_settle(&profile->handover);
}

struct hr_error *hr_profile_settle(struct hr_profile *profile)
{
	return hr_handover_settle(&profile->handover);
}

struct hr_event_profile *hr_profile_events(struct hr_profile *profile, size_t *count)
{
	*count = profile->events.count;
	return profile->events.items;
}

const char *hr_profile_task_name(const struct hr_profile *profile, int32_t id)
{
	const struct hr_profile_frame *task = hr_table_get(&profile->task_names, id);

	return task->name;
}

bool hr_event_is_off_cpu(const struct hr_event_info *event)
{
	return !strcmp(event->name, HR_OFF_CPU_NAME);
}

size_t hr_profile_first_level(const struct hr_event_profile *now,
			      const struct hr_event_profile *before)
{
	const struct hr_stack *heaviest = NULL;

	if (!before)
		return 0;
	HR_VEC_FOR_EACH(stack, &before->stacks) {
		if (!heaviest || (*stack)->weight.period > heaviest->weight.period)
			heaviest = *stack;
	}
	HR_VEC_FOR_EACH(stack, &now->stacks) {
		if (heaviest && !strcmp(hr_stack_from_top(*stack, 0)->name,
					hr_stack_from_top(heaviest, 0)->name))
			return 0;
	}
	return 1;
}

void hr_ask_plain_profile(const struct hr_report_options *options HR_UNUSED,
			  struct hr_profile_options *profile HR_UNUSED)
{
}

struct hr_error *hr_profile_create(const struct hr_profile_options *options,
				   struct hr_machine *machine, struct hr_profile **profile)
{
	*profile = HR_OR_NOMEM(calloc(1, sizeof(**profile)));
	(*profile)->options = *options;
	(*profile)->machine = machine;
	(*profile)->store.options = &(*profile)->options;
	(*profile)->store.machine = machine;
	(*profile)->handover.take = count_batch;
	(*profile)->handover.context = *profile;
	hr_locator_init(&(*profile)->locator, machine, true);
	hr_memo_init(&(*profile)->memo, machine, NULL);
	return NULL;
}

void hr_profile_destroy(struct hr_profile *profile)
{
	hr_handover_deinit(&profile->handover);
	HR_VEC_FOR_EACH(event, &profile->events) {
		HR_VEC_DEINIT(&event->stacks);
		hr_table_deinit(&event->by_hash);
	}
	HR_VEC_DEINIT(&profile->events);
	hr_arena_deinit(&profile->arena);
	hr_buf_deinit(&profile->built);
	hr_frame_store_deinit(&profile->store);
	hr_table_deinit(&profile->task_names);
	free(profile);
}
