/* The default view: a table of where the samples are, or of how that has changed. */
#include <inttypes.h>
#include <math.h>

#include "base/arena.h"
#include "base/digits.h"
#include "base/escape.h"
#include "trace/output/call_tree.h"
#include "trace/output/view.h"

enum {
	NAME_WIDTH_LIMIT = 40,
	RECENT_BITS = 12,
	STACKS_AHEAD = 16,
};

enum side {
	NOW,
	BEFORE
};

struct row {
	struct hr_weight self[2];
	uint64_t within[2]; /* the period in it and, with --children, in all that it calls */
	double rank;
	const struct hr_stack *last_stack; /* so that recursion counts once */
	HR_VEC(struct hr_call_site) sites;
	const char *cells[HR_KEY_COUNT];
	size_t size;
	char text[]; /* whether it is user code, and then the cells */
};

struct list {
	const struct hr_report_options *options;
	struct hr_keys keys;
	bool tells_apart[HR_KEY_COUNT];
	bool has_trees;
	const struct hr_event_profile *sides[2];
	struct hr_arena rows;
	struct hr_table by_text;
	struct recent {
		const struct hr_profile_frame *task, *frame;
		struct row *row;
	} recent[1 << RECENT_BITS];
	HR_VEC(struct row *) shown;
	struct hr_buf text;
	int widths[HR_KEY_COUNT];
	uint64_t last_period; /* thousands of small rows have the same */
	char last_percent[16];
};

static void release_list(struct list *list)
{
	HR_TABLE_FOR_EACH(slot, &list->by_text)
		HR_VEC_DEINIT(&((struct row *)slot->value)->sites);
	hr_arena_deinit(&list->rows);
	hr_table_deinit(&list->by_text);
	HR_VEC_DEINIT(&list->shown);
	hr_buf_deinit(&list->text);
}

static void spell_out(struct list *list, const struct hr_cell *cell)
{
	const bool *apart = list->tells_apart;

	list->text.size = 0;
	hr_buf_add_char(&list->text, apart[HR_KEY_SYMBOL] && cell->frame->kind == HR_FRAME_USER);
	for (enum hr_key key = 0; key < HR_KEY_COUNT; key++) {
		if (key == HR_KEY_SYMBOL && apart[key] && !apart[HR_KEY_DSO])
			hr_buf_add_str(&list->text, cell->frame->label);
		else if (apart[key])
			hr_key_add_text(key, cell, &list->text);
		hr_buf_add_char(&list->text, '\0');
	}
}

static struct hr_error *find_row(struct list *list, const struct hr_cell *cell, struct row **row)
{
	const struct hr_buf *text = &list->text;
	struct row *fresh;
	const char *at;
	uint64_t key;

	spell_out(list, cell);
	HR_TRY(hr_buf_check(text));
	for (key = hr_hash_bytes(text->data, text->size);
	     (*row = hr_table_get(&list->by_text, key)); key++) {
		if ((*row)->size == text->size && !memcmp((*row)->text, text->data, text->size))
			return NULL;
	}
	fresh = HR_OR_NOMEM(hr_arena_zeros(&list->rows, sizeof(*fresh) + text->size));
	fresh->size = text->size;
	at = (char *)memcpy(fresh->text, text->data, text->size) + 1;
	for (enum hr_key column = 0; column < HR_KEY_COUNT; column++, at += strlen(at) + 1)
		fresh->cells[column] = at;
	*row = fresh;
	return hr_table_put(&list->by_text, key, fresh);
}

/* Many stacks end in the same frame, and spelling a row out is slow. */
static struct hr_error *recall_row(struct list *list, const struct hr_cell *cell, struct row **row)
{
	uint64_t mixed =
		((uintptr_t)cell->frame + ((uintptr_t)cell->task << 20)) * 0x9e3779b97f4a7c15ull;
	struct recent *recent = &list->recent[mixed >> (64 - RECENT_BITS)];

	if (recent->frame != cell->frame || recent->task != cell->task) {
		HR_TRY(find_row(list, cell, row));
		*recent = (struct recent){ cell->task, cell->frame, *row };
	}
	*row = recent->row;
	return NULL;
}

static struct hr_error *count_stack(struct list *list, const struct hr_profile *profile,
				    const struct hr_stack *stack, enum side side)
{
	bool children = list->options->children;
	struct hr_cell cell = { .profile = profile, .task = hr_stack_from_top(stack, 0) };
	struct row *row;

	/* From the outside in, so that a tree of callees starts at the first call. */
	for (size_t at = children ? stack->depth - 1 : stack->self + 1;
	     at-- > (children ? 0 : stack->self);) {
		cell.frame = stack->frames[at];
		HR_TRY(recall_row(list, &cell, &row));
		if (at == stack->self)
			hr_weight_add(&row->self[side], stack->weight);
		if (row->last_stack == stack)
			continue;
		row->last_stack = stack;
		row->within[side] += stack->weight.period;
		if (list->has_trees)
			HR_VEC_PUSH(&row->sites, (struct hr_call_site){ stack, at });
	}
	return NULL;
}

static double percent_of(const struct list *list, uint64_t period, enum side side)
{
	return list->sides[side]
		       ? (double)period * (100.0 / (double)list->sides[side]->total.period)
		       : 0;
}

static double change_of(const struct list *list, const struct row *row)
{
	return percent_of(list, row->within[NOW], NOW) -
	       percent_of(list, row->within[BEFORE], BEFORE);
}

static int compare_rows(const void *first, const void *second)
{
	const struct row *a = *(struct row *const *)first, *b = *(struct row *const *)second;

	/* The cells lie in the order in which they count, each with its NUL. */
	return HR_COMPARE(b->rank, a->rank)
		       ?: memcmp(a->text + 1, b->text + 1, HR_MIN(a->size, b->size) - 1)
				  ?: a->text[0] - b->text[0];
}

static int widen(int width, const char *text)
{
	int length = (int)HR_MIN(strlen(text), (size_t)NAME_WIDTH_LIMIT);

	return HR_MAX(width, length);
}

static struct hr_error *choose_rows(struct list *list)
{
	HR_TABLE_FOR_EACH(slot, &list->by_text) {
		struct row *row = slot->value;

		row->rank = fabs(change_of(list, row));
		if (HR_MAX(percent_of(list, row->within[NOW], NOW),
			   percent_of(list, row->within[BEFORE], BEFORE)) >=
		    list->options->least_percent)
			HR_VEC_PUSH(&list->shown, row);
	}
	HR_VEC_SORT(&list->shown, compare_rows);
	for (enum hr_key key = 0; key < HR_KEY_COUNT; key++) {
		list->widths[key] = widen(0, hr_key_title(key));
		HR_VEC_FOR_EACH(row, &list->shown)
			list->widths[key] = widen(list->widths[key], (*row)->cells[key]);
	}
	return NULL;
}

/* Ends the line. With no row, the cells are the titles. */
static void add_cells(const struct list *list, const struct row *row, struct hr_buf *out)
{
	for (size_t i = 0; i < list->keys.count; i++) {
		enum hr_key key = list->keys.list[i];
		int width = i + 1 < list->keys.count ? list->widths[key] : 0;
		const char *mark = "";
		size_t start;

		if (key == HR_KEY_SYMBOL && row)
			mark = row->text[0] ? "[.] " : "[k] ";
		else if (key == HR_KEY_SYMBOL && width)
			width += (int)strlen("[.] ");
		hr_buf_add_str(out, "  ");
		hr_buf_add_str(out, mark);
		start = out->size;
		hr_buf_add_str(out, row ? row->cells[key] : hr_key_title(key));
		hr_buf_pad_from(out, start, width);
	}
	hr_buf_add_char(out, '\n');
}

static void add_heading(const struct list *list, struct hr_buf *out)
{
	const struct hr_event_profile *now = list->sides[NOW], *before = list->sides[BEFORE];

	hr_buf_printf(out, "# Samples: %" PRIu64 " of event '", now->total.samples);
	hr_buf_add_printable(out, now->event->name, strlen(now->event->name));
	hr_buf_printf(out, "'\n# Event count (approx.): %" PRIu64 "\n", now->total.period);
	if (hr_event_is_off_cpu(now->event))
		hr_buf_printf(out, "# Threads waited for %.3f s in all\n",
			      (double)now->total.period / 1e9);
	if (before)
		hr_buf_printf(out,
			      "# Baseline: %" PRIu64 " samples and a count of %" PRIu64
			      ", which is now %.2f times that\n",
			      before->total.samples, before->total.period,
			      (double)now->total.period / (double)before->total.period);
	if (list->options->children && list->has_trees)
		hr_buf_add_str(out, "# Below each row is what it calls\n");
	if (before)
		hr_buf_printf(out, "#\n# Baseline  %8s  %8s  %8s", "Delta", "Now", "Ratio");
	else
		hr_buf_printf(out, "#\n# %s  %10s",
			      list->options->children ? "Children      Self" : "Overhead",
			      "Samples");
	add_cells(list, NULL, out);
	hr_buf_add_str(out, "#\n");
}

/* A share can fall only because another has grown, so the ratio is of the counts themselves. */
static void add_change(const struct list *list, const struct row *row, struct hr_buf *out)
{
	const uint64_t now = row->within[NOW], before = row->within[BEFORE];

	hr_buf_printf(out, "%9.2f%%  %+7.2f%%  %7.2f%%  ", percent_of(list, before, BEFORE),
		      change_of(list, row), percent_of(list, now, NOW));
	if (now && before)
		hr_buf_printf(out, "%7.2fx", (double)now / (double)before);
	else
		hr_buf_printf(out, "%8s", now ? "new" : "gone");
}

static struct hr_error *add_row(struct list *list, struct row *row, struct hr_buf *out)
{
	double percent = percent_of(list, row->within[NOW], NOW);
	size_t row_end;

	if (list->sides[BEFORE]) {
		add_change(list, row, out);
	} else {
		if (row->within[NOW] != list->last_period)
			snprintf(list->last_percent, sizeof(list->last_percent), "%9.2f%%",
				 percent);
		list->last_period = row->within[NOW];
		hr_buf_add_str(out, list->last_percent);
		if (list->options->children)
			hr_buf_printf(out, "%9.2f%%", percent_of(list, row->self[NOW].period, NOW));
		hr_buf_add_str(out, "  ");
		hr_buf_add_decimal(out, row->self[NOW].samples, 10, ' ');
	}
	add_cells(list, row, out);
	row_end = out->size;
	if (list->has_trees && percent >= HR_LEAST_CALL_PERCENT)
		HR_TRY(hr_add_call_tree(out, row->sites.items, row->sites.count,
					list->sides[NOW]->total.period, list->options->children));
	if (out->size > row_end)
		hr_buf_add_char(out, '\n');
	return NULL;
}

static bool shows_trees(const struct hr_report_options *options, bool compares)
{
	const struct hr_keys *keys = &options->keys;

	return !options->no_callers && !compares &&
	       (!keys->count || hr_keys_have(keys, HR_KEY_SYMBOL) ||
		hr_keys_have(keys, HR_KEY_SOURCE_LINE));
}

/* Between two builds, the names of programs and libraries often change too. */
static void choose_keys(struct list *list)
{
	const bool compares = list->sides[BEFORE];
	bool *apart = list->tells_apart;

	list->keys = list->options->keys;
	if (!list->keys.count)
		list->keys =
			compares ? (struct hr_keys){ { HR_KEY_SYMBOL }, 1 }
				 : (struct hr_keys){ { HR_KEY_COMMAND, HR_KEY_DSO, HR_KEY_SYMBOL },
						     3 };
	for (enum hr_key key = 0; key < HR_KEY_COUNT; key++)
		apart[key] = hr_keys_have(&list->keys, key);
	apart[HR_KEY_DSO] |= apart[HR_KEY_SYMBOL] && !compares;
	list->has_trees = shows_trees(list->options, compares);
}

static struct hr_error *write_list(struct hr_report *report, struct hr_event_profile *event,
				   struct hr_event_profile *before)
{
	const struct hr_profile *const profiles[] = { report->profile, report->baseline };
	HR_CLEANUP(release_list)
	struct list list = { .options = report->options,
			     .sides = { event, before },
			     .last_period = UINT64_MAX };
	struct hr_buf *out = &report->output->text;

	choose_keys(&list);
	for (enum side side = NOW; side <= BEFORE && list.sides[side]; side++) {
		const struct hr_event_profile *counted = list.sides[side];

		for (size_t i = 0, count = counted->stacks.count; i < count; i++) {
			__builtin_prefetch(
				counted->stacks.items[HR_MIN(i + STACKS_AHEAD, count - 1)]);
			HR_TRY(count_stack(&list, profiles[side], counted->stacks.items[i], side));
		}
	}
	HR_TRY(choose_rows(&list));
	hr_buf_fill(out, '\n', report->written != 0);
	report->written += event->total.samples;
	add_heading(&list, out);
	HR_VEC_FOR_EACH(row, &list.shown) {
		HR_TRY(add_row(&list, *row, out));
		HR_TRY(hr_text_output_pump(report->output));
	}
	return NULL;
}

static void ask_for_keys(const struct hr_report_options *options,
			 struct hr_profile_options *profile)
{
	const struct hr_keys *keys = &options->keys;

	profile->lines = profile->as_srcline = hr_keys_have(keys, HR_KEY_SOURCE_LINE);
	profile->callers_bare = !options->children;
	profile->task_ids = hr_keys_have(keys, HR_KEY_PROCESS) || hr_keys_have(keys, HR_KEY_THREAD);
	/* Without a tree or --children, the sampled frame is all that counts. */
	if (!shows_trees(options, profile->comparable) && !options->children)
		profile->max_stack = 1;
}

const struct hr_view hr_view_hot_list = {
	.compares = true,
	.every_event = true,
	.ask_profile = ask_for_keys,
	.write = write_list,
};
