#include "bpf/probe/usdt.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/text.h"

struct hr_error *hr_usdt_check(const struct hr_elf *elf, const char *provider, const char *name)
{
	Elf_Data *notes = elf_getdata(hr_elf_section(elf, ".note.stapsdt", NULL), NULL);
	HR_AUTO_FREE char *wanted = HR_OR_NOMEM(hr_format("%s:%s", provider, name));
	struct hr_nearest nearest = { .wanted = wanted };
	size_t name_at, body_at;
	GElf_Nhdr header;

	if (!notes)
		return hr_error_code(ENOENT, "%s has no USDT markers", elf->path);
	for (size_t at = 0; (at = gelf_getnote(notes, at, &header, &name_at, &body_at));) {
		struct hr_cursor body =
			hr_cursor_of((char *)notes->d_buf + body_at, header.n_descsz);

		/* The marker's address, the file's base and a semaphore come first. */
		hr_cursor_array(&body, 3, elf->is_64 ? 8 : 4);

		const char *its_provider = hr_cursor_string(&body);
		const char *its_name = hr_cursor_string(&body);

		if (body.failed)
			continue;

		HR_AUTO_FREE char *found = HR_OR_NOMEM(hr_format("%s:%s", its_provider, its_name));

		if (!strcmp(found, wanted))
			return NULL;
		hr_nearest_offer(&nearest, found);
	}
	return hr_error_suggest(
		hr_error_code(ENOENT, "%s has no USDT marker '%s'", elf->path, wanted), &nearest);
}
