#include "base/build_id.h"

#include <elf.h>
#include <fcntl.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

struct hr_build_id hr_build_id_of(const void *bytes, size_t size)
{
	struct hr_build_id id = { .size = HR_MIN(size, (size_t)HR_BUILD_ID_SIZE) };

	if (id.size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

bool hr_build_id_equal(const struct hr_build_id *a, const struct hr_build_id *b)
{
	return !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

const char *hr_build_id_format(const struct hr_build_id *id, char text[HR_BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->size && i < HR_BUILD_ID_SIZE; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}

bool hr_build_id_from_notes(const void *notes, size_t size, struct hr_build_id *id)
{
	struct hr_cursor cursor = hr_cursor_of(notes, size);

	for (;;) {
		uint64_t name_size = hr_cursor_u32(&cursor);
		uint64_t content_size = hr_cursor_u32(&cursor);
		uint32_t type = hr_cursor_u32(&cursor);
		const char *name = hr_cursor_bytes(&cursor, HR_ALIGN_UP(name_size, 4));
		const void *content = hr_cursor_bytes(&cursor, content_size);

		if (cursor.failed)
			return false;
		if (type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4)) {
			*id = hr_build_id_of(content, content_size);
			return id->size;
		}
		hr_cursor_bytes(&cursor, -content_size % 4);
	}
}

bool hr_build_id_of_kernel(const char *module, struct hr_build_id *id)
{
	HR_AUTO_FREE char *path =
		module ? hr_format("/sys/module/%s/notes/.note.gnu.build-id", module)
		       : strdup("/sys/kernel/notes");
	HR_AUTO_BUF struct hr_buf notes = { 0 };
	HR_AUTO_ERROR struct hr_error *error =
		path ? hr_file_read(AT_FDCWD, path, &notes) : hr_error_nomem();

	return !error && hr_build_id_from_notes(notes.data, notes.size, id);
}
