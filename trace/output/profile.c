#include "base/arena.h"
#include "base/escape.h"
#include "base/handover.h"
#include "base/text.h"
#include "trace/output/view.h"
#include "trace/symbols/spot.h"

enum {
	INLINE_LIMIT = 16, /* for one address */
	DEPTH_LIMIT = 2 * HR_FRAME_LIMIT,
	BPF_TAG_DIGITS = 16,
};

struct own_frame {
	struct hr_profile_frame frame;
	size_t size;
	char text[]; /* the name, the DSO, the label, the file, and then the numbers */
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
	struct hr_arena arena; /* of frames and stacks */
	struct hr_table by_text;
	struct hr_table by_symbol;  /* a symbol, or a DSO for its unnamed parts */
	struct hr_table task_names; /* by id, to a frame */
	struct hr_buf text;
	struct hr_buf built;	     /* the stacks of a batch */
	struct known_task tasks[64]; /* by id */
	size_t depth, self;
	const struct hr_profile_frame *stack[DEPTH_LIMIT + 2 * (INLINE_LIMIT + 1) + 1];
	struct hr_memo memo;
};

static void add_terminated(struct hr_buf *text, const char *string)
{
	hr_buf_add_printable(text, string, strlen(string));
	hr_buf_add_char(text, '\0');
}

const char *hr_without_bpf_tag(const char *name)
{
	const char *tag = hr_skip_prefix(name, "bpf_prog_");

	return tag && strspn(tag, "0123456789abcdef") == BPF_TAG_DIGITS &&
			       tag[BPF_TAG_DIGITS] == '_'
		       ? tag + BPF_TAG_DIGITS + 1
		       : name;
}

/* A BPF program's tag is a hash of its code, and compilers number the copies of a function. */
static void add_comparable(struct hr_buf *text, const char *name, enum hr_frame_kind kind)
{
	static const char *const marks[] = { ".constprop.", ".isra.", ".part.", ".lto_priv.",
					     ".llvm." };
	size_t length;

	if (hr_without_bpf_tag(name) != name)
		hr_buf_add_str(text, "bpf_prog_");
	name = hr_without_bpf_tag(name);
	length = strlen(name);
	HR_ARRAY_FOR_EACH(mark, marks) {
		const char *found = kind == HR_FRAME_LABEL ? NULL : strstr(name, *mark);

		if (found)
			length = HR_MIN(length, (size_t)(found - name));
	}
	hr_buf_add_printable(text, name, length);
	hr_buf_add_char(text, '\0');
}

static void spell_out(struct hr_profile *profile, const struct hr_profile_frame *frame)
{
	const uint64_t numbers[] = { (uintptr_t)frame->function, (uintptr_t)frame->inlined_in,
				     frame->offset, (uint64_t)frame->line << 32 | frame->kind,
				     (uint64_t)frame->pid << 32 | (uint32_t)frame->tid };
	const char *const names[] = { frame->named ? frame->name : "[unknown]", frame->dso };
	struct hr_buf *text = &profile->text;

	text->size = 0;
	HR_ARRAY_FOR_EACH(name, names) {
		if (profile->options.comparable && (name == names || frame->kind == HR_FRAME_BPF))
			add_comparable(text, *name, frame->kind);
		else
			add_terminated(text, *name);
	}
	if (!frame->named) {
		hr_buf_fill(text, '[', *frame->dso != '[');
		hr_buf_add_printable(text, frame->dso, strlen(frame->dso));
		hr_buf_fill(text, ']', *frame->dso != '[');
	}
	hr_buf_add_char(text, '\0');
	add_terminated(text, frame->file ?: "");
	hr_buf_add(text, numbers, sizeof(numbers));
}

/* Finds the profile's own copy of a frame. One without a `function` is its own. */
static struct hr_error *intern(struct hr_profile *profile, struct hr_profile_frame wanted,
			       const struct hr_profile_frame **frame)
{
	const struct hr_buf *text = &profile->text;
	struct own_frame *fresh;
	const struct own_frame *known;
	uint64_t key;

	spell_out(profile, &wanted);
	HR_TRY(hr_buf_check(text));
	/* Texts that share a hash take the keys after it. */
	for (key = hr_hash_bytes(text->data, text->size);
	     (known = hr_table_get(&profile->by_text, key)); key++) {
		*frame = &known->frame;
		if (known->size == text->size && !memcmp(known->text, text->data, text->size))
			return NULL;
	}
	fresh = HR_OR_NOMEM(hr_arena_zeros(&profile->arena, sizeof(*fresh) + text->size));
	fresh->size = text->size;
	wanted.name = memcpy(fresh->text, text->data, text->size);
	wanted.dso = wanted.name + strlen(wanted.name) + 1;
	wanted.label = wanted.dso + strlen(wanted.dso) + 1;
	wanted.file = wanted.label + strlen(wanted.label) + 1;
	wanted.label = wanted.named ? wanted.name : wanted.label;
	wanted.function = wanted.function ?: &fresh->frame;
	fresh->frame = wanted;
	*frame = &fresh->frame;
	return hr_table_put(&profile->by_text, key, fresh);
}

static struct hr_profile_frame function_named(const char *name, const char *dso,
					      enum hr_frame_kind kind)
{
	return (struct hr_profile_frame){ .name = name, .dso = dso, .kind = kind, .named = name };
}

static struct hr_error *function_at(struct hr_profile *profile, int32_t space,
				    const struct hr_place *place,
				    const struct hr_profile_frame **function)
{
	uint64_t key = place->symbol ? (uintptr_t)place->symbol
		       : place->dso  ? (uintptr_t)place->dso
				     : space == HR_KERNEL_PID;
	enum hr_frame_kind kind = space == HR_KERNEL_PID ? HR_FRAME_KERNEL : HR_FRAME_USER;

	if ((*function = hr_table_get(&profile->by_symbol, key)))
		return NULL;
	if (place->dso && place->dso->kind == HR_DSO_BPF)
		kind = HR_FRAME_BPF;
	HR_TRY(intern(profile,
		      function_named(place->symbol ? place->symbol->name : NULL,
				     place->dso ? place->dso->short_name : "[unknown]", kind),
		      function));
	return hr_table_put(&profile->by_symbol, key, (void *)*function);
}

/* Turns a function into the line of it at `place`, or into the innermost one inlined there. */
static struct hr_error *add_detail(struct hr_profile *profile, const struct hr_place *place,
				   const struct hr_profile_frame **frame)
{
	const struct hr_profile_options *options = &profile->options;
	const struct hr_profile_frame *real = *frame, *outer = NULL;
	const struct hr_source_line *lines = NULL;
	size_t count = place->symbol ? hr_machine_source(profile->machine, place, &lines) : 0;
	size_t inlined = options->inlines && count ? HR_MIN(count - 1, (size_t)INLINE_LIMIT) : 0;

	for (size_t i = inlined + 1; i--; outer = *frame) {
		const struct hr_source_line *line =
			!count ? NULL
			       : &lines[i == inlined && (options->inlines || !options->as_srcline)
						? count - 1
						: i];
		struct hr_profile_frame detailed;

		*frame = real;
		if (i < inlined)
			HR_TRY(intern(profile,
				      function_named(line->function, real->dso, real->kind),
				      frame));
		detailed = **frame;
		detailed.inlined_in = outer;
		if (options->lines && line && line->file && line->line) {
			detailed.file = line->file;
			detailed.line = line->line;
		} else if (options->as_srcline) {
			detailed.offset = place->symbol ? place->symbol_offset : place->dso_offset;
		}
		HR_TRY(intern(profile, detailed, frame));
	}
	return NULL;
}

/* `returns` says that the address is one to return to, which may belong to the next line. */
static struct hr_error *look_up(struct hr_profile *profile, struct hr_spot spot, bool returns,
				uint64_t time, struct hr_memo_entry *entry)
{
	const struct hr_profile_frame *found;
	struct hr_place place;

	hr_machine_name(profile->machine, &spot, time, &place);
	HR_TRY(function_at(profile, spot.space, &place, &found));
	if (profile->options.inlines || profile->options.lines) {
		struct hr_place call;

		spot.address -= returns;
		spot.offset -= returns;
		hr_machine_name(profile->machine, &spot, time, &call);
		HR_TRY(add_detail(profile, call.symbol == place.symbol ? &call : &place, &found));
	}
	entry->pointer = found;
	hr_memo_keep(entry, &place);
	return NULL;
}

static struct hr_error *push_frame(struct hr_profile *profile, const struct taken *taken, size_t at)
{
	const struct hr_profile_options *options = &profile->options;
	bool is_sampled = at == taken->sampled, is_detailed = options->inlines || options->lines;
	bool returns = is_detailed && profile->depth && !is_sampled && at < taken->first_unwound;
	bool bare = !options->lines || (options->callers_bare && !is_sampled);
	uint64_t time = HR_MIN(taken->time, HR_TIME_LATEST);
	struct hr_memo_entry *entry;

	if (!hr_memo_find(&profile->memo, &taken->spots[at], time, returns, &entry))
		HR_TRY(look_up(profile, taken->spots[at], returns, time, entry));
	if (is_sampled)
		profile->self = profile->depth;
	if (!is_detailed) {
		profile->stack[profile->depth++] = entry->pointer;
		return NULL;
	}
	for (const struct hr_profile_frame *found = entry->pointer; found;
	     found = found->inlined_in)
		profile->stack[profile->depth++] = bare ? found->function : found;
	return NULL;
}

static struct hr_error *find_task(struct hr_profile *profile, int32_t id, const char *name,
				  const struct hr_profile_frame **frame)
{
	struct known_task *known = &profile->tasks[(uint32_t)id % HR_ARRAY_SIZE(profile->tasks)];

	if (!known->frame || memcmp(known->name, name, sizeof(known->name))) {
		HR_TRY(intern(profile, function_named(name, "", HR_FRAME_LABEL), &known->frame));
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
	return intern(profile, numbered, root);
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

/* Gives whether the spot is lasting. */
static inline bool take_frame(struct hr_profile *profile, const struct hr_frame *frame,
			      uint64_t time, struct taken *taken)
{
	struct hr_spot spot = hr_locate(&profile->locator, frame->space, time, frame->address);

	/* One remembered frame serves all wild addresses. */
	if (!spot.dso && !profile->options.as_srcline)
		spot.offset = 0;
	taken->spots[taken->count++] = spot;
	if (!frame->unwound)
		taken->first_unwound = taken->count;
	return spot.is_lasting;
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
	if (count && frames[0].space != ip.space && hr_event_is_off_cpu(sample->event))
		for (; at < count && frames[at].space != ip.space; at++)
			are_lasting &= take_frame(profile, &frames[at], time, taken);
	taken->sampled = at;
	if (at == count ||
	    ((sample->event->attr.sample_type & PERF_SAMPLE_IP) && frames[at].space != ip.space))
		are_lasting &= take_frame(profile, &ip, time, taken);
	for (; at < count && (size_t)(taken->count - taken->sampled) < depth_limit(profile); at++)
		are_lasting &= take_frame(profile, &frames[at], time, taken);
	return are_lasting;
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

	*taken = (struct taken){ sample->event, sample->time, HR_MIN(sample->period ?: 1, most),
				 .pid = sample->pid, .tid = sample->tid };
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
	(*profile)->handover.take = count_batch;
	(*profile)->handover.context = *profile;
	hr_locator_init(&(*profile)->locator, machine, true);
	hr_memo_init(&(*profile)->memo, machine);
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
	hr_table_deinit(&profile->by_text);
	hr_table_deinit(&profile->by_symbol);
	hr_table_deinit(&profile->task_names);
	hr_buf_deinit(&profile->text);
	free(profile);
}
