#include "trace/output/itrace_text.h"

#include "base/digits.h"
#include "trace/decode/x86.h"

enum {
	SLOT_BITS = 16,
	ARENA_LIMIT = 8 << 20,
};

/* All that a span's text after the head depends on, but for the names at its loose ends. */
struct key {
	const struct hr_event_info *event;
	const struct hr_block *block;
	uint64_t ip, to;
	uint64_t details;
};

struct name {
	const struct hr_dso *dso;
	const struct hr_symbol *symbol;
	uint64_t offset;
};

/* The lines' sizes follow, and then the lines. */
struct entry {
	struct key key;
	/* A block stands for its own names. Those elsewhere were last checked here. */
	int32_t pid;
	uint64_t from, until;
	struct name names[2];
	uint32_t size;
	uint32_t call_end, call_width; /* where the padding of a callindent goes */
	uint32_t sizes[];
};

/* What is the same for an event's lines until the time or the thread changes. */
struct head {
	const struct hr_event_info *event;
	uint64_t fields;
	bool is_branch, shows_target, shows_flags, is_indented, shows_mode, shows_addresses;
	uint64_t time;
	int32_t pid, tid, cpu;
	bool in_kernel;
	struct hr_buf text;
};

struct hr_span_text {
	struct hr_printer *printer;
	struct hr_machine *machine;
	struct head heads[2], *head; /* the last one used */
	size_t call_column;
	struct hr_sample sample;
	struct hr_buf arena;
	uint32_t slots[1 << SLOT_BITS]; /* one more than an entry's offset; pairs share a hash */
};

struct hr_error *hr_span_text_create(struct hr_printer *printer, struct hr_machine *machine,
				     struct hr_span_text **text)
{
	*text = HR_OR_NOMEM(calloc(1, sizeof(**text)));
	/* A page that is read before it is written faults twice, and interrupts the other threads.
	 */
	explicit_bzero((*text)->slots, sizeof((*text)->slots));
	(*text)->head = (*text)->heads;
	(*text)->printer = printer;
	(*text)->machine = machine;
	return NULL;
}

void hr_span_text_destroy(struct hr_span_text *text)
{
	if (!text)
		return;
	HR_ARRAY_FOR_EACH(head, text->heads)
		hr_buf_deinit(&head->text);
	hr_buf_deinit(&text->arena);
	free(text);
}

static void adopt_event(struct hr_span_text *text, struct head *head,
			const struct hr_event_info *event)
{
	head->event = event;
	head->fields = hr_printer_fields(text->printer, event);
	head->is_branch = hr_event_is_branches(event);
	head->shows_target = head->is_branch || head->fields & HR_FIELD(ADDR);
	head->shows_flags = head->is_branch || head->fields & HR_FIELD(FLAGS);
	head->is_indented = head->is_branch && head->fields & HR_FIELD(CALLINDENT);
	head->shows_addresses = head->fields & (HR_FIELD(IP) | HR_FIELD(ADDR) | HR_FIELD(INSN));
	head->shows_mode = head->fields & HR_FIELD(MISC);
}

static inline bool is_in_kernel(const struct hr_span_text *text, const struct head *head,
				const struct hr_span *span)
{
	return head->shows_mode &&
	       hr_machine_is_kernel(text->machine, span->ip ? span->ip : span->to);
}

static inline bool head_fits(const struct hr_span_text *text, const struct head *head,
			     const struct hr_span *span)
{
	return head->event == span->event && head->time == span->time && head->tid == span->tid &&
	       head->pid == span->pid && head->cpu == span->cpu &&
	       head->in_kernel == is_in_kernel(text, head, span);
}

static __attribute__((noinline)) const struct head *find_head(struct hr_span_text *text,
							      const struct hr_span *span)
{
	struct head *head = text->head = &text->heads[span->event->index & 1];

	if (head_fits(text, head, span))
		return head;
	if (head->event != span->event)
		adopt_event(text, head, span->event);
	head->time = span->time;
	head->pid = span->pid;
	head->tid = span->tid;
	head->cpu = span->cpu;
	head->in_kernel = is_in_kernel(text, head, span);
	head->text.size = 0;
	hr_span_expand(span, 0, text->machine, &text->sample);
	hr_print_head(text->printer, &text->sample, &head->text);
	hr_buf_spare_stride(&head->text);
	return head;
}

static void find_names(struct hr_span_text *text, const struct hr_span *span, struct entry *entry)
{
	uint64_t addresses[] = { span->block ? 0 : span->ip, entry->key.to };
	uint64_t time = HR_MIN(span->time, HR_TIME_LATEST);

	entry->pid = span->pid;
	entry->from = 0;
	entry->until = UINT64_MAX;
	for (size_t i = 0; i < HR_ARRAY_SIZE(addresses); i++) {
		struct hr_place place;

		if (!addresses[i])
			continue;
		hr_machine_find(text->machine,
				hr_machine_space(text->machine, span->pid, addresses[i]), time,
				addresses[i], &place);
		entry->names[i] = (struct name){ place.dso, place.symbol, place.dso_offset };
		entry->from = HR_MAX(entry->from, place.valid.from);
		entry->until = HR_MIN(entry->until, place.valid.until);
	}
}

/* Another process often has the same file at the same address. */
static __attribute__((noinline)) bool
names_are_same(struct hr_span_text *text, const struct hr_span *span, struct entry *entry)
{
	struct entry now = { .key = entry->key };

	find_names(text, span, &now);
	if (memcmp(now.names, entry->names, sizeof(now.names)))
		return false;
	entry->pid = now.pid;
	entry->from = now.from;
	entry->until = now.until;
	return true;
}

static inline bool names_hold(struct hr_span_text *text, const struct hr_span *span,
			      struct entry *entry)
{
	uint64_t time = HR_MIN(span->time, HR_TIME_LATEST);

	return (span->block && !entry->key.to) ||
	       (entry->pid == span->pid && time - entry->from < entry->until - entry->from) ||
	       names_are_same(text, span, entry);
}

static struct entry *entry_at(struct hr_span_text *text, uint32_t slot)
{
	return (struct entry *)(text->arena.data + slot - 1);
}

/* Returns what to put in a slot; zero without memory. */
static __attribute__((noinline)) uint32_t make_entry(struct hr_span_text *text,
						     const struct head *head,
						     const struct hr_span *span, struct key key)
{
	struct hr_buf *arena = &text->arena;
	struct entry entry = { .key = key };
	uint32_t sizes[HR_BLOCK_MAX];

	if (arena->size > ARENA_LIMIT) {
		memset(text->slots, 0, sizeof(text->slots));
		arena->size = 0;
	}

	size_t offset = arena->size, sizes_size = span->count * sizeof(*sizes);

	hr_buf_fill(arena, 0, offsetof(struct entry, sizes) + sizes_size);
	for (unsigned int i = 0; i < span->count; i++) {
		size_t start = arena->size;

		hr_span_expand(span, i, text->machine, &text->sample);
		if (head->is_indented) {
			hr_print_flags(text->printer, &text->sample, arena);
			entry.call_width = hr_print_call(text->printer, &text->sample, arena);
			entry.call_end = arena->size - start;
			hr_print_branch(text->printer, &text->sample, arena);
		} else {
			hr_print_tail(text->printer, &text->sample, arena);
		}
		entry.size += sizes[i] = arena->size - start;
	}
	hr_buf_fill(arena, 0, -arena->size % sizeof(uint64_t));
	if (!hr_buf_spare_stride(arena))
		return 0;
	find_names(text, span, &entry);
	memcpy(arena->data + offset, &entry, offsetof(struct entry, sizes));
	memcpy(entry_at(text, offset + 1)->sizes, sizes, sizes_size);
	return offset + 1;
}

static inline uint32_t *pair_of(struct hr_span_text *text, const struct key *key)
{
	uint64_t hash = ((key->ip ?: (uintptr_t)key->block) + (key->to << 24) +
			 key->details * 0x2545f4914f6cdd1dull) *
			0x9e3779b97f4a7c15ull;

	return &text->slots[hash >> (64 - SLOT_BITS) & ~1ull];
}

static inline __attribute__((always_inline)) const struct entry *
recall(struct hr_span_text *text, const struct hr_span *span, const struct key *key)
{
	const uint32_t *pair = pair_of(text, key);

	for (int i = 0; i < 2 && pair[i]; i++) {
		struct entry *entry = entry_at(text, pair[i]);

		if (entry->key.ip == key->ip && entry->key.to == key->to &&
		    entry->key.details == key->details && entry->key.block == key->block &&
		    entry->key.event == key->event && names_hold(text, span, entry))
			return entry;
	}
	return NULL;
}

/* A direct branch within a file that has names reads the same wherever the file is mapped. */
static __attribute__((noinline)) bool stays_among_names(struct hr_span_text *text,
							const struct hr_span *span)
{
	uint64_t time = HR_MIN(span->time, HR_TIME_LATEST);
	struct hr_place from, to;

	hr_machine_find(text->machine, span->pid, time, span->ip, &from);
	hr_machine_find(text->machine, span->pid, time, span->to, &to);
	return from.symbol && to.symbol && from.dso == to.dso && from.dso->kind == HR_DSO_FILE;
}

static inline const struct entry *find_entry(struct hr_span_text *text, const struct head *head,
					     const struct hr_span *span)
{
	const struct key key = { span->event, span->block, span->ip,
				 head->shows_target ? span->to : 0,
				 (uint64_t)(head->is_indented ? span->call_depth : 0) << 32 |
					 (uint32_t)(head->shows_flags ? span->flags : 0) << 16 |
					 span->first << 8 | span->count };
	const struct key anywhere = { key.event, key.block, .details = key.details };
	bool may_move = !head->shows_addresses && key.to && span->block && !(span->ip >> 63) &&
			span->block->exit == HR_EXIT_DIRECT;
	const struct entry *entry = may_move ? recall(text, span, &anywhere) : NULL;

	if (entry || (entry = recall(text, span, &key)))
		return entry;

	const struct key made = may_move && stays_among_names(text, span) ? anywhere : key;
	uint32_t slot = make_entry(text, head, span, made), *pair = pair_of(text, &made);

	pair[1] = pair[0];
	pair[0] = slot;
	return slot ? entry_at(text, slot) : NULL;
}

static inline void add_span(struct hr_span_text *text, const struct hr_span *span,
			    struct hr_buf *out)
{
	const struct head *head =
		head_fits(text, text->head, span) ? text->head : find_head(text, span);

	if (!head->fields)
		return;

	const struct entry *entry = find_entry(text, head, span);

	if (HR_UNLIKELY(!entry || head->text.failed)) {
		out->failed = true;
		return;
	}

	const char *line = (const char *)&entry->sizes[span->count], *head_text = head->text.data;
	size_t head_size = head->text.size, count = span->count;
	size_t padding =
		head->is_indented ? hr_call_padding(&text->call_column, entry->call_width) : 0;
	size_t size = count * head_size + entry->size + padding;
	char *at = hr_buf_reserve(out, size + HR_STRIDE);

	if (!at)
		return;
	out->size += size;
	if (head->is_indented) {
		at = hr_put_strides(hr_put_strides(at, head_text, head_size), line,
				    entry->call_end);
		for (size_t done = 0; done < padding; done += HR_STRIDE)
			memset(at + done, ' ', HR_STRIDE);
		hr_put_strides(at + padding, line + entry->call_end, entry->size - entry->call_end);
		return;
	}
	for (size_t i = 0; i < count; line += entry->sizes[i++])
		at = hr_put_strides(hr_put_strides(at, head_text, head_size), line,
				    entry->sizes[i]);
}

void hr_span_text_add(struct hr_span_text *text, const struct hr_span *spans, size_t count,
		      struct hr_buf *out)
{
	for (const struct hr_span *span = spans; span < spans + count; span++) {
		/* Another core may have written them. */
		__builtin_prefetch(span + 8);
		add_span(text, span, out);
	}
}

void hr_print_disassembly(void *context HR_UNUSED, const struct hr_sample *sample,
			  struct hr_buf *out)
{
	size_t start = out->size;

	hr_buf_add_str(out, " \t\t");
	if (sample->isa < HR_ISA_A64 &&
	    hr_x86_disassemble(sample->isa, sample->ip, sample->insn, sample->insn_size, out))
		return;
	out->size = start;
	hr_buf_add_str(out, " insn:");
	for (unsigned int i = 0; i < sample->insn_size; i++)
		hr_buf_printf(out, " %02x", sample->insn[i]);
}
