#include "hooks/aggregations/view.h"

#include <signal.h>

#include "base/contain.h"

/* Each field of a key is shown from this, whatever size it had. */
union shown_field {
	hr_number number;
	double real;
	struct hr_text_ref text;
};

struct view {
	const struct hr_aggregation *about;
	struct hr_stack_store *stacks;
	enum hr_frame_style style;
	const struct hr_keyed *sources[2];

	struct hr_keyed texts; /* each once, so that equal keys have equal bytes */
	struct hr_keyed rows;
	struct hr_buf text;
	char *raw_key;
	union shown_field *shown_key;
	bool failed;
};

static void view_deinit(struct view *view)
{
	hr_keyed_deinit(&view->texts);
	hr_totals_deinit(&view->rows);
	hr_buf_deinit(&view->text);
	free(view->raw_key);
	free(view->shown_key);
}

static struct hr_text_ref intern(struct view *view)
{
	const struct hr_keyed_item *item = hr_keyed_add(&view->texts, hr_buf_str(&view->text),
							view->text.failed ? 0 : view->text.size);

	view->failed |= !item || view->text.failed;
	view->text.size = 0;
	return item ? (struct hr_text_ref){ item->key, item->key_size }
		    : (struct hr_text_ref){ "", 0 };
}

static hr_number read_number(const struct hr_key_field *field, const char *bytes, size_t size)
{
	return hr_field_number(&(struct hr_field){ .size = HR_MIN(size, sizeof(hr_number)),
						   .is_signed = field->kind == HR_KEY_SIGNED },
			       &(struct hr_value){ bytes, 0, 1 });
}

static void add_enumerator(struct hr_buf *out, const struct hr_key_field *field, hr_number number)
{
	for (const char *item = field->enumerators, *equals; (equals = strchr(item, '='));) {
		char *end;

		if (strtoull(equals + 1, &end, 10) == (uint64_t)number) {
			hr_buf_add(out, item, equals - item);
			return;
		}
		item = end + (*end == ',');
	}
	hr_buf_add_number(out, number, true);
}

static bool is_enum(const struct hr_key_field *field)
{
	return field->enumerators && field->enumerators[0] && field->kind <= HR_KEY_UNSIGNED;
}

static union shown_field show_field(struct view *view, const struct hr_key_field *field)
{
	const char *bytes = view->raw_key + field->offset;
	union shown_field shown = { 0 };
	uint64_t renderer = 0, rendered;
	size_t size = field->size;
	float narrow;

	if (field->renderer_count) {
		memcpy(&renderer, bytes, sizeof(renderer));
		bytes += sizeof(renderer);
	}
	if (renderer && renderer <= field->renderer_count) {
		rendered = field->renderers[renderer - 1](bytes);
		bytes = field->kind != HR_KEY_TEXT ? (const char *)&rendered
			: rendered		   ? (const char *)rendered
						   : "(null)";
		size = field->kind == HR_KEY_TEXT ? strlen(bytes) : sizeof(rendered);
	}
	switch (field->kind) {
	case HR_KEY_FLOAT:
		memcpy(size == sizeof(narrow) ? (void *)&narrow : (void *)&shown.real, bytes, size);
		/* Adding zero makes -0 and 0 one key. */
		shown.real = (size == sizeof(narrow) ? narrow : shown.real) + 0.0;
		return shown;
	case HR_KEY_CHAR:
	case HR_KEY_TEXT:
		hr_buf_add(&view->text, bytes,
			   field->kind == HR_KEY_CHAR ? 1 : strnlen(bytes, size));
		break;
	case HR_KEY_BYTES:
		hr_buf_add_hex_bytes(&view->text, bytes, size);
		break;
	case HR_KEY_STACK:
		hr_stack_store_frames(view->stacks, read_number(field, bytes, size), view->style,
				      &view->text);
		break;
	default:
		shown.number = read_number(field, bytes, size);
		if (!is_enum(field))
			return shown;
		add_enumerator(&view->text, field, shown.number);
	}
	shown.text = intern(view);
	return shown;
}

static void add_row(struct view *view, struct hr_keyed_item *source)
{
	const struct hr_aggregation *about = view->about;
	const struct hr_key_totals *totals = hr_totals_of(source);
	struct hr_keyed_item *row;

	memset(view->raw_key, 0, about->key_size);
	memcpy(view->raw_key + sizeof(struct hookrec_key_header), source->key, source->key_size);
	for (size_t i = 0; i < about->field_count; i++)
		view->shown_key[i] = show_field(view, &about->fields[i]);
	row = hr_keyed_add(&view->rows, view->shown_key,
			   about->field_count * sizeof(*view->shown_key));
	for (size_t i = 0; i < totals->count; i++)
		view->failed |= !row || !hr_totals_merge(hr_totals_of(row), &totals->cells[i]);
}

static void add_rows(void *context)
{
	struct view *view = context;

	HR_ARRAY_FOR_EACH(source, view->sources)
		HR_VEC_FOR_EACH(item, &(*source)->items)
			add_row(view, *item);
}

/* Renderers are the script's code, and the last dump runs outside any hook. */
static struct hr_error *gather(struct view *view)
{
	struct hr_fault fault;
	bool returned = true;

	view->raw_key = HR_OR_NOMEM(malloc(view->about->key_size));
	view->shown_key =
		HR_OR_NOMEM(calloc(view->about->field_count + 1, sizeof(*view->shown_key)));
	if (hr_hooks_running()) {
		add_rows(view);
	} else {
		hr_contain_acquire();
		returned = hr_contain_and_explain(add_rows, view, &fault);
		hr_contain_release();
	}
	if (!returned)
		return hr_error_new("the host code in a key of '%s' crashed: %s", view->about->name,
				    strsignal(fault.signal));
	return view->failed ? hr_error_nomem() : NULL;
}

/* Two fields of one name would be one member in JSON. */
static const char *unique_name(struct view *view, struct hr_keyed *names, const char *name)
{
	size_t count = hr_keyed_count(names, name, strlen(name));

	hr_buf_printf(&view->text, count > 1 ? "%s_%zu" : "%s", name, count);
	return intern(view).data;
}

static struct hr_error *lay_out_key(struct view *view, struct hr_layout *layout)
{
	static const enum hr_field_kind kinds[] = {
		[HR_KEY_SIGNED] = HR_FIELD_INTEGER,  [HR_KEY_UNSIGNED] = HR_FIELD_INTEGER,
		[HR_KEY_BOOL] = HR_FIELD_BOOL,	     [HR_KEY_CHAR] = HR_FIELD_STRING,
		[HR_KEY_POINTER] = HR_FIELD_POINTER, [HR_KEY_FLOAT] = HR_FIELD_FLOAT,
		[HR_KEY_TEXT] = HR_FIELD_STRING,     [HR_KEY_BYTES] = HR_FIELD_WORD,
		[HR_KEY_STACK] = HR_FIELD_FRAMES,
	};
	HR_CLEANUP(hr_keyed_deinit) struct hr_keyed names = { .value_size = sizeof(size_t) };
	size_t count = view->about->field_count;

	if (count > 1)
		HR_VEC_PUSH(&layout->fields, (struct hr_field){ .kind = HR_FIELD_STRUCT });
	for (size_t i = 0; i < count; i++) {
		const struct hr_key_field *field = &view->about->fields[i];

		HR_VEC_PUSH(
			&layout->fields,
			(struct hr_field){
				.kind = is_enum(field) ? HR_FIELD_WORD : kinds[field->kind],
				.name = count > 1 ? unique_name(view, &names, field->name) : NULL,
				.offset = i * sizeof(union shown_field),
				.size = field->kind == HR_KEY_FLOAT ? sizeof(double)
								    : sizeof(union shown_field),
				.is_signed = field->kind == HR_KEY_SIGNED });
	}
	if (count > 1)
		HR_VEC_PUSH(&layout->fields, (struct hr_field){ .kind = HR_FIELD_STRUCT_END });
	return NULL;
}

static struct hr_error *make_entries(struct view *view, bool shares_buckets,
				     struct hr_entries *entries)
{
	bool is_signed = view->about->is_signed;

	/* A total with no key is always there, if only as 0. */
	if (!view->about->field_count)
		HR_OR_NOMEM(hr_keyed_add(&view->rows, "", 0));
	entries->key_size = view->about->field_count * sizeof(union shown_field);
	HR_TRY(lay_out_key(view, &entries->key_layout));
	HR_TRY(hr_view_values(view->about, &view->rows, shares_buckets, entries));
	HR_VEC_FOR_EACH(row, &view->rows.items) {
		uint64_t total = hr_totals_total(hr_totals_of(*row));

		hr_buf_add(&entries->keys, (*row)->key, (*row)->key_size);
		HR_VEC_PUSH(
			&entries->order,
			(struct hr_entry){ .rank = is_signed ? (hr_number)(int64_t)total : total,
					   .index = (*row)->index });
	}
	HR_TRY(hr_buf_check(&entries->keys));
	return hr_entries_sort(entries);
}

struct hr_error *hr_dump_aggregate(struct hr_dump *dump, struct hr_aggregations *set,
				   const struct hr_aggregate *aggregate,
				   struct hr_view_options options)
{
	const struct hr_aggregation *about = aggregate->about;
	HR_CLEANUP(hr_totals_deinit) struct hr_keyed in_map = HR_NO_TOTALS;
	HR_CLEANUP(hr_entries_deinit) struct hr_entries entries = { 0 };
	HR_CLEANUP(view_deinit)
	struct view view = { about,
			     &set->stacks,
			     dump->dumper->frame_style ?: HR_FRAMES_BY_FUNCTION,
			     { &aggregate->totals, &in_map },
			     .rows = HR_NO_TOTALS };

	if (!options.skips_map)
		HR_TRY(hr_aggregate_peek(aggregate, &in_map));
	HR_TRY(gather(&view));
	if (options.skips_empty && !view.rows.items.count)
		return NULL;
	HR_TRY(make_entries(&view, dump->dumper->shares_buckets, &entries));
	if (options.top > 0 && about->field_count)
		entries.order.count = HR_MIN(entries.order.count, (size_t)options.top);
	dump->stack_map = NULL;
	return hr_dump_table(
		dump, (struct hr_dump_table){
			      about->name, &entries, .kind = hr_view_kind(about),
			      .key_name = about->field_count == 1 ? about->fields->name : NULL });
}
