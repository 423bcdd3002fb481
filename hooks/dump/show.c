#include "hooks/dump/show.h"

#include <bpf/btf.h>
#include <math.h>

#include "base/digits.h"

void hr_buf_add_number(struct hr_buf *out, hr_number number, bool is_signed)
{
	unsigned __int128 rest = number;
	char digits[48], *at = digits + sizeof(digits);

	if (is_signed && number < 0) {
		hr_buf_add_char(out, '-');
		rest = -rest;
	}
	for (; rest > UINT64_MAX; rest /= 10)
		*--at = (char)('0' + rest % 10);
	hr_buf_add_decimal(out, rest, 0, ' ');
	hr_buf_add(out, at, digits + sizeof(digits) - at);
}

void hr_buf_add_real(struct hr_buf *out, double number, size_t size)
{
	size_t at = out->size;

	hr_buf_printf(out, "%.*g", size == sizeof(float) ? 7 : 15, number);
	/* A hook may have set a locale with a decimal comma. */
	for (; at < out->size; at++)
		if (out->data[at] == ',')
			out->data[at] = '.';
}

void hr_buf_add_hex_bytes(struct hr_buf *out, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		hr_buf_fill(out, ' ', i > 0);
		hr_buf_add_hex(out, (uint8_t)bytes[i], 2, '0');
	}
}

static void add_word(struct hr_show *show, const char *word)
{
	show->notation->add_word(show->out, word, strlen(word));
}

bool hr_show_frames(struct hr_show *show, const struct hr_field *field,
		    const struct hr_value *value, struct hr_buf *frames)
{
	if (field->kind == HR_FIELD_FRAMES) {
		struct hr_text_ref text = hr_field_text_ref(field, value->data);

		hr_buf_add(frames, text.data, text.size);
		return true;
	}
	return show->frames &&
	       show->frames(show->context, (long)hr_field_number(field, value), frames) &&
	       frames->size;
}

static void add_stack(struct hr_show *show, const struct hr_field *field,
		      const struct hr_value *value)
{
	HR_AUTO_BUF struct hr_buf frames = { 0 };

	if (hr_show_frames(show, field, value, &frames) && show->notation->add_stack(show, &frames))
		return;
	if (field->kind == HR_FIELD_FRAMES)
		add_word(show, frames.size ? "(below)" : "(none)");
	else
		hr_buf_add_number(show->out, hr_field_number(field, value), field->is_signed);
}

static void add_enum(struct hr_show *show, const struct hr_layout *layout,
		     const struct hr_field *field, hr_number number)
{
	for (size_t i = 0; i < btf_vlen(field->type); i++) {
		hr_number value;
		const char *name = hr_field_enumerator(layout, field, i, &value);

		if (value == number) {
			add_word(show, name);
			return;
		}
	}
	hr_buf_add_number(show->out, number, field->is_signed);
}

static void add_number(struct hr_show *show, const struct hr_layout *layout,
		       const struct hr_field *field, hr_number number)
{
	char hex[24];

	switch (field->kind) {
	case HR_FIELD_HEX:
	case HR_FIELD_POINTER:
		snprintf(hex, sizeof(hex), "0x%llx", (unsigned long long)number);
		add_word(show, hex);
		break;
	case HR_FIELD_BOOL:
		hr_buf_add_str(show->out, number ? "true" : "false");
		break;
	case HR_FIELD_ENUM:
		add_enum(show, layout, field, number);
		break;
	default:
		hr_buf_add_number(show->out, number, field->is_signed);
	}
}

static void add_bytes(struct hr_show *show, const struct hr_field *field,
		      const struct hr_value *value)
{
	HR_AUTO_BUF struct hr_buf bytes = { 0 }, hex = { 0 };

	if (!hr_buf_reserve(&bytes, field->size)) {
		show->out->failed = true;
		return;
	}
	hr_field_bytes(field, value, bytes.data);
	if (field->kind == HR_FIELD_TEXT) {
		size_t size =
			show->shows_leftovers ? field->size : strnlen(bytes.data, field->size);

		while (size && !bytes.data[size - 1])
			size--;
		show->notation->add_text(show->out, bytes.data, size);
		return;
	}
	hr_buf_add_hex_bytes(&hex, bytes.data, field->size);
	add_word(show, hr_buf_str(&hex));
}

static void add_float(struct hr_show *show, const struct hr_field *field, double number)
{
	if (!isfinite(number))
		add_word(show, isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
	else
		hr_buf_add_real(show->out, number, field->size);
}

void hr_show_field(struct hr_show *show, const struct hr_layout *layout,
		   const struct hr_field *field, const struct hr_value *value)
{
	if (hr_field_is_stack(field)) {
		add_stack(show, field, value);
	} else if (hr_field_is_number(field)) {
		add_number(show, layout, field, hr_field_number(field, value));
	} else if (field->kind == HR_FIELD_FLOAT) {
		add_float(show, field, hr_field_float(field, value));
	} else if (hr_field_is_text_ref(field)) {
		struct hr_text_ref text = hr_field_text_ref(field, value->data);

		(field->kind == HR_FIELD_WORD
			 ? show->notation->add_word
			 : show->notation->add_text)(show->out, text.data, text.size);
	} else {
		add_bytes(show, field, value);
	}
}

void hr_show_value(struct hr_show *show, const struct hr_layout *layout,
		   const struct hr_value *value, bool bare)
{
	const struct hr_field *field = layout->fields.items;
	const struct hr_field *end = field ? field + layout->fields.count : NULL;
	bool is_flat = !show->notation->assign, first = true;

	if (bare && field->kind == HR_FIELD_STRUCT) {
		field++;
		end--;
	}
	for (; field < end; field++) {
		bool closes =
			field->kind == HR_FIELD_STRUCT_END || field->kind == HR_FIELD_ARRAY_END;

		if (is_flat && !hr_field_has_value(field))
			continue;
		if (is_flat || (!first && !closes))
			hr_buf_add_str(show->out, is_flat ? "," : ", ");
		if (!is_flat && !closes && field->name) {
			add_word(show, field->name);
			hr_buf_add_str(show->out, show->notation->assign);
		}
		first = !closes && !hr_field_has_value(field);
		if (hr_field_has_value(field))
			hr_show_field(show, layout, field, value);
		else
			hr_buf_add_char(show->out, "{}[]"[field->kind - HR_FIELD_STRUCT]);
	}
}

void hr_layout_paths(const struct hr_layout *layout, const char *name, struct hr_buf *paths)
{
	struct {
		size_t length; /* of the path up to here */
		size_t index;
	} levels[HR_LAYOUT_MAX_DEPTH + 2] = { { strlen(name), 0 } }, *level = levels;
	HR_AUTO_BUF struct hr_buf path = { 0 };

	hr_buf_add_str(&path, name);
	HR_VEC_FOR_EACH(field, &layout->fields) {
		if (field->kind == HR_FIELD_STRUCT_END || field->kind == HR_FIELD_ARRAY_END) {
			level--;
			continue;
		}
		path.size = HR_MIN(path.size, level->length);
		if (field->name)
			hr_buf_printf(&path, ".%s", field->name);
		else if (level > levels)
			hr_buf_printf(&path, "[%zu]", level->index++);
		if (hr_field_has_value(field)) {
			hr_buf_add(paths, path.data, path.size);
			hr_buf_add_char(paths, 0);
		} else {
			(++level)->length = path.size;
			level->index = 0;
		}
	}
}
