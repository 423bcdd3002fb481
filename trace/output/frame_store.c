#include "trace/output/frame_store.h"

#include "base/escape.h"
#include "base/text.h"

enum {
	BPF_TAG_DIGITS = 16
};

struct own_frame {
	struct hr_profile_frame frame;
	size_t size;
	char text[]; /* the name, the DSO, the label, the file, and then the numbers */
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

static void spell_out(struct hr_frame_store *store, const struct hr_profile_frame *frame)
{
	const uint64_t numbers[] = { (uintptr_t)frame->function, (uintptr_t)frame->inlined_in,
				     frame->offset, (uint64_t)frame->line << 32 | frame->kind,
				     (uint64_t)frame->pid << 32 | (uint32_t)frame->tid };
	const char *const names[] = { frame->named ? frame->name : "[unknown]", frame->dso };
	struct hr_buf *text = &store->text;

	text->size = 0;
	HR_ARRAY_FOR_EACH(name, names) {
		if (store->options->comparable && (name == names || frame->kind == HR_FRAME_BPF))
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

struct hr_error *hr_frame_store_intern(struct hr_frame_store *store, struct hr_profile_frame wanted,
				       const struct hr_profile_frame **frame)
{
	const struct hr_buf *text = &store->text;
	struct own_frame *fresh;
	const struct own_frame *known;
	uint64_t key;

	spell_out(store, &wanted);
	HR_TRY(hr_buf_check(text));
	/* Texts that share a hash take the keys after it. */
	for (key = hr_hash_bytes(text->data, text->size);
	     (known = hr_table_get(&store->by_text, key)); key++) {
		*frame = &known->frame;
		if (known->size == text->size && !memcmp(known->text, text->data, text->size))
			return NULL;
	}
	fresh = HR_OR_NOMEM(hr_arena_zeros(&store->arena, sizeof(*fresh) + text->size));
	fresh->size = text->size;
	wanted.name = memcpy(fresh->text, text->data, text->size);
	wanted.dso = wanted.name + strlen(wanted.name) + 1;
	wanted.label = wanted.dso + strlen(wanted.dso) + 1;
	wanted.file = wanted.label + strlen(wanted.label) + 1;
	wanted.label = wanted.named ? wanted.name : wanted.label;
	wanted.function = wanted.function ?: &fresh->frame;
	fresh->frame = wanted;
	*frame = &fresh->frame;
	return hr_table_put(&store->by_text, key, fresh);
}

static struct hr_error *function_at(struct hr_frame_store *store, int32_t space,
				    const struct hr_place *place,
				    const struct hr_profile_frame **function)
{
	uint64_t key = place->symbol ? (uintptr_t)place->symbol
		       : place->dso  ? (uintptr_t)place->dso
				     : space == HR_KERNEL_PID;
	enum hr_frame_kind kind = space == HR_KERNEL_PID ? HR_FRAME_KERNEL : HR_FRAME_USER;

	if ((*function = hr_table_get(&store->by_symbol, key)))
		return NULL;
	if (place->dso && place->dso->kind == HR_DSO_BPF)
		kind = HR_FRAME_BPF;
	HR_TRY(hr_frame_store_intern(
		store,
		hr_function_named(place->symbol ? place->symbol->name : NULL,
				  place->dso ? place->dso->short_name : "[unknown]", kind),
		function));
	return hr_table_put(&store->by_symbol, key, (void *)*function);
}

/* Turns a function into the line of it at `place`, or into the innermost one inlined there. */
static struct hr_error *add_detail(struct hr_frame_store *store, const struct hr_place *place,
				   const struct hr_profile_frame **frame)
{
	const struct hr_profile_options *options = store->options;
	const struct hr_profile_frame *real = *frame, *outer = NULL;
	const struct hr_source_line *lines = NULL;
	size_t count = place->symbol ? hr_machine_source(store->machine, place, &lines) : 0;
	size_t inlined = options->inlines && count ? HR_MIN(count - 1, (size_t)HR_INLINE_LIMIT) : 0;

	for (size_t i = inlined + 1; i--; outer = *frame) {
		const struct hr_source_line *line =
			!count ? NULL
			       : &lines[i == inlined && (options->inlines || !options->as_srcline)
						? count - 1
						: i];
		struct hr_profile_frame detailed;

		*frame = real;
		if (i < inlined)
			HR_TRY(hr_frame_store_intern(
				store, hr_function_named(line->function, real->dso, real->kind),
				frame));
		detailed = **frame;
		detailed.inlined_in = outer;
		if (options->lines && line && line->file && line->line) {
			detailed.file = line->file;
			detailed.line = line->line;
		} else if (options->as_srcline) {
			detailed.offset = place->symbol ? place->symbol_offset : place->dso_offset;
		}
		HR_TRY(hr_frame_store_intern(store, detailed, frame));
	}
	return NULL;
}

struct hr_error *hr_frame_store_look_up(struct hr_frame_store *store, struct hr_spot spot,
					bool returns, uint64_t time,
					const struct hr_profile_frame **frame,
					struct hr_validity *valid)
{
	struct hr_place place;

	hr_machine_name(store->machine, &spot, time, &place);
	HR_TRY(function_at(store, spot.space, &place, frame));
	if (store->options->inlines || store->options->lines) {
		struct hr_place call;

		spot.address -= returns;
		spot.offset -= returns;
		hr_machine_name(store->machine, &spot, time, &call);
		HR_TRY(add_detail(store, call.symbol == place.symbol ? &call : &place, frame));
	}
	*valid = place.valid;
	return NULL;
}

void hr_frame_store_deinit(struct hr_frame_store *store)
{
	hr_arena_deinit(&store->arena);
	hr_table_deinit(&store->by_text);
	hr_table_deinit(&store->by_symbol);
	hr_buf_deinit(&store->text);
}
