#include "hooks/dump/dump.h"

enum {
	WRITE_SIZE = 32 << 10,
	LOOK_AHEAD = 8,
};

static const struct hr_dumper *const dumpers[] = {
	&hr_text_dumper,
	&hr_json_dumper,
	&hr_csv_dumper,
	&hr_prometheus_dumper,
	&hr_folded_dumper,
	&hr_svg_dumper,
	&(const struct hr_dumper){ .name = "none" },
};

struct hr_error *hr_dump_format_parse(const char *name, enum hr_dump_format *format)
{
	HR_AUTO_BUF struct hr_buf all = { 0 };

	for (size_t i = 0; i < HR_ARRAY_SIZE(dumpers); i++) {
		*format = i + 1;
		if (!name || !strcmp(name, dumpers[i]->name))
			return NULL;
		hr_buf_printf(&all, "%s%s",
			      !i			       ? ""
			      : i + 1 < HR_ARRAY_SIZE(dumpers) ? ", "
							       : " or ",
			      dumpers[i]->name);
	}
	return hr_error_new("--dump-maps takes %s, not '%s'", hr_buf_str(&all), name);
}

const struct hr_dumper *hr_dumper_choose(const struct hr_dump_options *options)
{
	if (options->format)
		return dumpers[options->format - 1];
	if (!options->path)
		return NULL;
	HR_ARRAY_FOR_EACH(dumper, dumpers)
		if ((*dumper)->file_ending && hr_has_suffix(options->path, (*dumper)->file_ending))
			return *dumper;
	return &hr_text_dumper;
}

static bool find_frames(void *context, long id, struct hr_buf *frames)
{
	struct hr_dump *dump = context;
	bool found =
		dump->stack_map && !hr_stack_map_frames(dump->namer, dump->stack_map, id, dump->pid,
							dump->dumper->frame_style, frames);

	dump->stacks_shown |= found;
	return found;
}

void hr_dump_init(struct hr_dump *dump, const struct hr_dumper *dumper, FILE *stream,
		  const struct hr_namer *namer, const struct hr_log *log)
{
	*dump = (struct hr_dump){
		.dumper = dumper,
		.stream = stream,
		.show = { &dump->out, dumper->notation, find_frames, .context = dump },
		.namer = namer,
		.log = log,
	};
}

void hr_dump_deinit(struct hr_dump *dump)
{
	if (dump->state)
		dump->dumper->free_state(dump->state);
	hr_buf_deinit(&dump->out);
	hr_buf_deinit(&dump->show.below);
}

static struct hr_error *write_out(struct hr_dump *dump)
{
	HR_TRY(hr_buf_check(&dump->out));
	if (!dump->stream)
		return NULL;
	if (dump->out.size)
		fwrite(dump->out.data, 1, dump->out.size, dump->stream);
	dump->out.size = 0;
	return NULL;
}

/* The process whose user stack an entry holds, if it says so. */
static int pid_in(const struct hr_layout *layout, const struct hr_value *value)
{
	int pid = 0;

	HR_VEC_FOR_EACH(field, &layout->fields)
		if (field->name && field->kind == HR_FIELD_INTEGER &&
		    (!strcmp(field->name, "tgid") || (!pid && !strcmp(field->name, "pid"))))
			pid = (int)hr_field_number(field, value);
	return pid;
}

struct hr_error *hr_dump_table(struct hr_dump *dump, struct hr_dump_table table)
{
	const struct hr_dumper *dumper = dump->dumper;
	const struct hr_entries *entries = table.entries;
	HR_AUTO_FREE char *qualified = NULL;

	if (dump->qualifier)
		table.name = qualified =
			HR_OR_NOMEM(hr_format("%s:%s", dump->qualifier, table.name));
	if (dumper->begin_table)
		dumper->begin_table(dump, &table);
	HR_VEC_FOR_EACH(entry, &entries->order) {
		struct hr_value key = hr_entry_key(entries, entry),
				value = hr_entry_value(entries, entry);

		/* Sorted entries lie all over memory. */
		if (entries->order.items + entries->order.count - entry > LOOK_AHEAD) {
			__builtin_prefetch(hr_entry_key(entries, entry + LOOK_AHEAD).data);
			__builtin_prefetch(hr_entry_value(entries, entry + LOOK_AHEAD).data);
		}
		if (table.is_sparse && dumper->skips_zeros &&
		    hr_is_zero(value.data, value.stride * value.count))
			continue;
		if (dump->stack_map) {
			dump->pid = pid_in(&entries->key_layout, &key);
			if (!dump->pid && value.count == 1)
				dump->pid = pid_in(&entries->value_layout, &value);
		}
		dump->show.shows_leftovers = entry->has_lookalike;
		dumper->add_row(dump, &table, &key, &value);
		table.rows++;
		if (dump->out.size > WRITE_SIZE)
			HR_TRY(write_out(dump));
	}
	if (dumper->end_table)
		dumper->end_table(dump, &table);
	dump->tables++;
	HR_TRY(write_out(dump));
	if (entries->lookalikes)
		hr_warn(dump->log,
			"some keys of the map '%s' look alike, but differ in %s; clear a key with "
			"__builtin_memset() before filling it in",
			table.name,
			entries->has_leftovers
				? "the leftovers after the NUL of a text, which are shown"
				: "the padding between their members");
	return NULL;
}

struct hr_error *hr_dump_end(struct hr_dump *dump)
{
	if (dump->dumper->end)
		dump->dumper->end(dump);
	return write_out(dump);
}
