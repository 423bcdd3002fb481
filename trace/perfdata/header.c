#include "trace/perfdata/header.h"

#include <errno.h>

enum {
	EVENT_LIMIT = 1 << 16
};

static struct hr_error *too_short(const char *what)
{
	return hr_error_code(EBADMSG, "%s cannot hold what it claims", what);
}

const char *hr_feature_string(struct hr_cursor *cursor)
{
	struct hr_cursor text = hr_cursor_sub(cursor, hr_cursor_u32(cursor));
	const char *string = hr_cursor_left(&text) ? hr_cursor_string(&text) : "";

	cursor->failed |= text.failed;
	return cursor->failed ? "" : string;
}

struct perf_event_attr hr_attr_of(struct hr_cursor bytes)
{
	struct perf_event_attr attr = { 0 };

	hr_cursor_read(&bytes, &attr, HR_MIN(hr_cursor_left(&bytes), sizeof(attr)));
	return attr;
}

struct hr_error *hr_header_add_event(struct hr_header *header, struct hr_cursor attr,
				     struct hr_cursor ids)
{
	struct perf_event_attr own = hr_attr_of(attr);
	struct hr_event_info *event;

	if (hr_cursor_left(&attr) < PERF_ATTR_SIZE_VER0)
		return too_short("an event's attribute");
	if (header->events.list.count >= EVENT_LIMIT)
		return hr_error_code(EBADMSG, "there are more than %d events", EVENT_LIMIT);
	HR_TRY(hr_event_set_add(&header->events, &own, NULL, &event));
	while (hr_cursor_left(&ids) >= sizeof(uint64_t))
		HR_TRY(hr_event_set_add_id(&header->events, event, hr_cursor_u64(&ids)));
	return NULL;
}

static struct hr_error *add_build_id(struct hr_header *header, struct hr_cursor *in)
{
	struct perf_event_header head;
	struct hr_file_build_id entry;
	struct hr_cursor body;
	struct hr_file_build_id *added;
	const char *path;
	uint8_t size;

	hr_cursor_read(in, &head, sizeof(head));
	body = hr_cursor_sub(in, head.size - sizeof(head));
	entry.cpumode = head.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	entry.pid = hr_cursor_u32(&body);
	hr_cursor_read(&body, entry.id, sizeof(entry.id));
	size = hr_cursor_u32(&body);
	entry.size =
		head.misc & HR_MISC_BUILD_ID_SIZE ? HR_MIN(size, HR_BUILD_ID_MAX) : HR_BUILD_ID_MAX;
	path = hr_cursor_string(&body);
	if (!path)
		return too_short("a build id entry");
	entry.path = HR_OR_NOMEM(strdup(path));
	added = HR_VEC_ADD(&header->build_ids);
	if (!added) {
		free(entry.path);
		return hr_error_nomem();
	}
	*added = entry;
	return NULL;
}

static struct hr_error *name_events(struct hr_header *header, struct hr_cursor in)
{
	struct hr_event_set *events = &header->events;
	uint32_t count = hr_cursor_u32(&in), attr_size = hr_cursor_u32(&in);

	for (uint32_t i = 0; i < count && !in.failed; i++) {
		struct hr_event_info *event = NULL;
		struct hr_cursor ids;
		uint32_t id_count;
		const char *name;

		hr_cursor_bytes(&in, attr_size);
		id_count = hr_cursor_u32(&in);
		name = hr_feature_string(&in);
		ids = hr_cursor_sub(&in, id_count * sizeof(uint64_t));
		if (id_count)
			event = hr_event_set_find(events, hr_cursor_u64(&ids));
		if (!event && i < events->list.count)
			event = events->list.items[i];
		if (event && *name)
			HR_TRY(hr_event_info_rename(event, name));
	}
	return in.failed ? too_short("the list of event names") : NULL;
}

static const char *text_of(struct hr_cursor section)
{
	const char *text = hr_feature_string(&section);

	return *text ? text : NULL;
}

struct hr_error *hr_header_add_section(struct hr_header *header, uint64_t feature, const void *data,
				       size_t size)
{
	struct hr_cursor in;

	/* Others keep pointers into a section, so the first copy stays. */
	if (feature >= HR_FEATURE_KNOWN_END || header->sections[feature].size)
		return NULL;
	header->file.features[0] |= 1ull << feature;
	hr_buf_add(&header->sections[feature], data, size);
	HR_TRY(hr_buf_check(&header->sections[feature]));
	in = hr_header_section(header, feature);
	switch (feature) {
	case HR_FEATURE_HOSTNAME:
		header->hostname = text_of(in);
		break;
	case HR_FEATURE_OSRELEASE:
		header->os_release = text_of(in);
		break;
	case HR_FEATURE_ARCH:
		header->arch = text_of(in);
		break;
	case HR_FEATURE_CPUID:
		header->cpuid = text_of(in);
		break;
	case HR_FEATURE_EVENT_DESC:
		return name_events(header, in);
	case HR_FEATURE_BUILD_ID:
		while (hr_cursor_left(&in))
			HR_TRY(add_build_id(header, &in));
		break;
	}
	return NULL;
}

static struct hr_error *add_attr_record(struct hr_header *header, struct hr_cursor in)
{
	struct hr_cursor attr = hr_cursor_sub(&in, hr_attr_of(in).size ?: PERF_ATTR_SIZE_VER0);

	return hr_header_add_event(header, attr, in);
}

static struct hr_error *update_event(struct hr_header *header, struct hr_cursor in)
{
	uint64_t type = hr_cursor_u64(&in);
	struct hr_event_info *event = hr_event_set_find(&header->events, hr_cursor_u64(&in));
	const char *name = hr_cursor_string(&in);

	if (!event && header->events.list.count == 1)
		event = header->events.list.items[0];
	if (type != HR_EVENT_UPDATE_NAME || !event || !name || event->named)
		return NULL;
	return hr_event_info_rename(event, name);
}

struct hr_error *hr_header_add_record(struct hr_header *header, const void *bytes, size_t size)
{
	struct hr_cursor whole = hr_cursor_of(bytes, size), in = whole;
	struct perf_event_header head;
	struct hr_record record;
	uint64_t feature;

	hr_cursor_read(&in, &head, sizeof(head));
	switch (head.type) {
	case HR_RECORD_HEADER_ATTR:
		return add_attr_record(header, in);
	case HR_RECORD_HEADER_BUILD_ID:
		return add_build_id(header, &whole);
	case HR_RECORD_HEADER_FEATURE:
		feature = hr_cursor_u64(&in);
		return in.failed
			       ? too_short("a feature record")
			       : hr_header_add_section(header, feature, in.at, hr_cursor_left(&in));
	case HR_RECORD_EVENT_UPDATE:
		return update_event(header, in);
	case HR_RECORD_TIME_CONV:
		HR_TRY(hr_record_parse(&header->events, bytes, size, &record));
		header->time_conv = record.time_conv;
		break;
	}
	return NULL;
}

void hr_header_deinit(struct hr_header *header)
{
	hr_event_set_deinit(&header->events);
	HR_VEC_FOR_EACH(entry, &header->build_ids)
		free(entry->path);
	HR_VEC_DEINIT(&header->build_ids);
	HR_ARRAY_FOR_EACH(section, header->sections)
		hr_buf_deinit(section);
}
