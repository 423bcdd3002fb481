#include "probe/stacks/unwinder.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/linux.h"
#include "base/thread.h"
#include "probe/stacks/settings.h"
#include "probe/stacks/tables.h"
#include "probe/target.h"

enum {
	/* A process may end before its file is opened, and a later one may have the same file. */
	SEARCHES_FOR_A_FILE = 4
};

/* An object whose programs unwind. */
struct client {
	struct hr_unwinder *unwinder;
	int settings, tokens;
	struct hr_unwind_tables tables;
	struct hr_table searches; /* by file, how many have failed */
};

struct finished {
	size_t depth;
	uint64_t frames[];
};

struct hr_unwinder {
	hr_file_finder *find;
	void *context;
	const struct hr_log *log;
	HR_VEC(struct client *) clients;
	struct hr_aside preloading;
	struct ring_buffer *rings;
	int stop; /* an eventfd, once there is a thread */
	pthread_t thread;

	pthread_mutex_t lock;	  /* guards the rest, the clients and the rings */
	struct hr_table finished; /* by token */
	uint64_t ends[HOOKREC_UNWIND_ENDS];
	struct hr_error *error; /* the first */
};

static int map_of(const struct bpf_object *object, const char *name)
{
	const struct bpf_map *map = object ? bpf_object__find_map_by_name(object, name) : NULL;

	return map ? bpf_map__fd(map) : -1;
}

void hr_unwinder_adapt(struct bpf_object *object)
{
	struct bpf_map *map;

	if (!bpf_object__find_map_by_name(object, "hookrec_unwind_ids") ||
	    !hr_linux_has(HR_LINUX_UNWINDING))
		return;
	bpf_object__for_each_map(map, object) {
		if (bpf_map__type(map) == BPF_MAP_TYPE_STACK_TRACE &&
		    !(bpf_map__map_flags(map) & BPF_F_STACK_BUILD_ID))
			bpf_map__set_type(map, BPF_MAP_TYPE_HASH);
	}
}

struct hr_error *hr_unwinder_create(hr_file_finder *find, void *context, const struct hr_log *log,
				    struct hr_unwinder **result)
{
	*result = HR_OR_NOMEM(malloc(sizeof(**result)));
	**result = (struct hr_unwinder){ .find = find,
					 .context = context,
					 .log = log,
					 .stop = -1,
					 .lock = PTHREAD_MUTEX_INITIALIZER };
	return NULL;
}

void hr_unwinder_destroy(struct hr_unwinder *unwinder)
{
	if (!unwinder)
		return;
	hr_aside_deinit(&unwinder->preloading);
	if (unwinder->stop >= 0 && !eventfd_write(unwinder->stop, 1))
		pthread_join(unwinder->thread, NULL);
	hr_close_ptr(&unwinder->stop);
	ring_buffer__free(unwinder->rings);
	HR_VEC_FOR_EACH(client, &unwinder->clients) {
		hr_unwind_tables_deinit(&(*client)->tables);
		hr_table_deinit(&(*client)->searches);
		free(*client);
	}
	HR_VEC_DEINIT(&unwinder->clients);
	HR_TABLE_FOR_EACH(slot, &unwinder->finished)
		free(slot->value);
	hr_table_deinit(&unwinder->finished);
	hr_error_free_ptr(&unwinder->error);
	free(unwinder);
}

static void note_failure(struct hr_unwinder *unwinder, struct hr_error *error)
{
	unwinder->error = hr_error_first(unwinder->error, error);
}

/* A file whose table finds no room still gets an empty one, so that programs stop asking. */
static void load_table(struct client *client, uint64_t file, const struct hr_elf *elf)
{
	struct hr_error *error = hr_unwind_tables_add(&client->tables, file, elf);

	if (error && elf)
		note_failure(client->unwinder,
			     hr_error_first(hr_error_prefix(error, "%s", elf->path),
					    hr_unwind_tables_add(&client->tables, file, NULL)));
	else
		note_failure(client->unwinder, error);
}

static struct hookrec_rule find_rule(struct client *client, const struct hookrec_unfinished *stack,
				     const struct hookrec_mapping *mapping, uint64_t address)
{
	const struct hr_unwinder *unwinder = client->unwinder;
	uint32_t offset = address - mapping->start + mapping->offset;
	struct hookrec_rule rule = { 0 };

	if (!mapping->file || hr_unwind_tables_find(&client->tables, mapping->file, offset, &rule))
		return rule;

	const struct hr_elf *elf = stack->pid ? unwinder->find(unwinder->context, (int)stack->pid,
							       stack->time, address)
					      : NULL;
	uintptr_t searches = (uintptr_t)hr_table_get(&client->searches, mapping->file) + 1;

	if (elf && elf->size != mapping->file_size)
		elf = NULL;
	if (elf || searches == SEARCHES_FOR_A_FILE)
		load_table(client, mapping->file, elf);
	else
		note_failure(client->unwinder,
			     hr_table_put(&client->searches, mapping->file, (void *)searches));
	hr_unwind_tables_find(&client->tables, mapping->file, offset, &rule);
	return rule;
}

static const struct hookrec_mapping *mapping_at(const struct hookrec_unfinished *stack,
						uint64_t address)
{
	for (size_t i = 0; i < stack->mapping_count; i++) {
		if (address >= stack->mappings[i].start && address < stack->mappings[i].end)
			return &stack->mappings[i];
	}
	return NULL;
}

/* A word that was not copied is no address that matters, and need not be zero. */
static unsigned long long copied_word(void *source, unsigned long long address)
{
	const struct hookrec_unfinished *stack = source;

	for (size_t i = 0; i < stack->word_count; i++) {
		if (stack->words[i].address == address)
			return stack->words[i].value;
	}
	return 0;
}

/* Goes on from the last frame, as take_frame() does in the kernel. */
static int unwind(struct client *client, struct hookrec_unfinished *stack)
{
	struct hookrec_frame *frame = &stack->frame;
	int failure = HOOKREC_UNWIND_BAD_RULE;

	for (bool is_first = true;; is_first = false) {
		uint64_t ip = frame->registers[HOOKREC_IP];
		const struct hookrec_mapping *mapping = mapping_at(stack, ip - frame->is_return);

		if (!mapping)
			return failure;
		if (!is_first && stack->depth == HOOKREC_UNWIND_DEPTH)
			return HOOKREC_UNWIND_TOO_DEEP;
		if (!is_first) {
			stack->frames[stack->depth++] = ip;
			stack->hash = hookrec_mix(stack->hash, ip);
		}

		struct hookrec_rule rule = find_rule(client, stack, mapping, ip - frame->is_return);
		int end = hookrec_step(frame, rule, copied_word, stack);

		if (end != HOOKREC_UNWIND_GOES_ON)
			return end;
		failure = rule.kind == HOOKREC_RULE_FRAME_POINTER ? HOOKREC_UNWIND_NO_RULE
								  : HOOKREC_UNWIND_BAD_RULE;
	}
}

static struct hr_error *keep(struct hr_unwinder *unwinder, const struct hookrec_unfinished *stack)
{
	size_t size = stack->depth * sizeof(*stack->frames);
	HR_AUTO_FREE struct finished *finished = HR_OR_NOMEM(malloc(sizeof(*finished) + size));

	finished->depth = stack->depth;
	memcpy(finished->frames, stack->frames, size);
	free(hr_table_remove(&unwinder->finished, stack->token));
	HR_TRY(hr_table_put(&unwinder->finished, stack->token, finished));
	finished = NULL;
	return NULL;
}

static int take_record(void *context, void *record, size_t size)
{
	struct client *client = context;
	struct hr_unwinder *unwinder = client->unwinder;
	struct hookrec_unfinished stack;

	memcpy(&stack, record, HR_MIN(size, sizeof(stack)));
	unwinder->ends[unwind(client, &stack)]++;
	note_failure(unwinder, keep(unwinder, &stack));
	/* Programs that come to the same frames will use this token too. */
	bpf_map_update_elem(client->tokens, &stack.hash, &stack.token, BPF_NOEXIST);
	note_failure(unwinder, hr_unwind_tables_publish(&client->tables));
	bpf_map_delete_elem(client->tokens, &stack.token);
	return 0;
}

static struct hr_error *preload(void *context)
{
	struct client *client = context;
	HR_AUTO_ELF struct hr_elf *vdso = NULL;
	const hr_target_files *files;

	hr_error_free(hr_elf_open_vdso(&vdso));
	load_table(client, HOOKREC_VDSO_FILE, vdso);
	HR_TRY(hr_probe_target_files(&files));
	HR_VEC_FOR_EACH(file, files) {
		HR_AUTO_CLOSE int fd = hr_target_file_open(file);
		HR_AUTO_ELF struct hr_elf *elf = NULL;
		struct stat status;

		if (fd < 0 || fstat(fd, &status))
			continue;

		uint64_t key = hookrec_file_key(status.st_ino, status.st_size,
						status.st_mtim.tv_sec, status.st_mtim.tv_nsec);

		hr_error_free(hr_elf_open_fd(fd, file->path, &elf));
		if (!hr_table_get(&client->tables.roots, key))
			load_table(client, key, elf);
	}
	return hr_unwind_tables_publish(&client->tables);
}

struct hr_error *hr_unwinder_add(struct hr_unwinder *unwinder, struct bpf_object *object)
{
	int ring = map_of(object, "hookrec_unwind_unfinished");
	struct hookrec_unwind_settings settings = { 0 };

	if (ring < 0)
		return NULL;
	HR_TRY(hr_aside_end(&unwinder->preloading));

	HR_AUTO_ERROR struct hr_error *lack = hr_linux_has(HR_LINUX_UNWINDING)
						      ? hr_unwind_settings_read(&settings)
						      : hr_error_new("this one is older");

	if (lack) {
		hr_warn(unwinder->log,
			"user stacks will follow only frame pointers, since unwinding by tables "
			"needs Linux 6.1 with BTF: %s",
			lack->message);
		return NULL;
	}

	HR_AUTO_FREE struct client *new = HR_OR_NOMEM(malloc(sizeof(*new)));
	struct client *client = new;

	*client = (struct client){ .unwinder = unwinder,
				   .settings = map_of(object, "hookrec_unwind_settings"),
				   .tokens = map_of(object, "hookrec_unwind_tokens"),
				   .tables.map = map_of(object, "hookrec_unwind_tables") };
	HR_VEC_PUSH(&unwinder->clients, client);
	new = NULL;
	if (bpf_map_update_elem(client->settings, &(uint32_t){ 0 }, &settings, BPF_ANY) ||
	    (unwinder->rings
		     ? ring_buffer__add(unwinder->rings, ring, take_record, client)
		     : !(unwinder->rings = ring_buffer__new(ring, take_record, client, NULL))))
		return hr_error_errno(errno, "cannot set up the unwinding of user stacks");
	hr_aside_begin(&unwinder->preloading, preload, client);
	return NULL;
}

bool hr_unwinder_is_used(const struct hr_unwinder *unwinder)
{
	return unwinder->clients.count;
}

static void catch_up(struct hr_unwinder *unwinder)
{
	pthread_mutex_lock(&unwinder->lock);
	ring_buffer__consume(unwinder->rings);
	pthread_mutex_unlock(&unwinder->lock);
}

static void *serve(void *context)
{
	struct hr_unwinder *unwinder = context;
	struct pollfd sources[] = { { unwinder->stop, POLLIN, 0 },
				    { ring_buffer__epoll_fd(unwinder->rings), POLLIN, 0 } };

	while (!sources[0].revents) {
		catch_up(unwinder);
		poll(sources, HR_ARRAY_SIZE(sources), -1);
	}
	return NULL;
}

struct hr_error *hr_unwinder_start(struct hr_unwinder *unwinder)
{
	if (!unwinder->rings)
		return NULL;
	HR_TRY(hr_aside_end(&unwinder->preloading));
	unwinder->stop = eventfd(0, EFD_CLOEXEC);

	int code = unwinder->stop < 0 ? errno : hr_thread_start(&unwinder->thread, serve, unwinder);

	if (!code)
		return NULL;
	hr_close_ptr(&unwinder->stop);
	unwinder->stop = -1;
	return hr_error_errno(code, "cannot start the thread that unwinds stacks");
}

size_t hr_unwinder_finish_stack(struct hr_unwinder *unwinder, uint64_t *addresses, size_t count,
				size_t room)
{
	if (count != 1 || *addresses >> 56 != HOOKREC_TOKEN_MARK || !unwinder->rings)
		return count;
	pthread_mutex_lock(&unwinder->lock);
	if (!hr_table_get(&unwinder->finished, *addresses))
		ring_buffer__consume(unwinder->rings);

	const struct finished *finished = hr_table_get(&unwinder->finished, *addresses);

	count = finished ? HR_MIN(finished->depth, room) : 0;
	if (finished)
		memcpy(addresses, finished->frames, count * sizeof(*addresses));
	else
		unwinder->ends[HOOKREC_UNWIND_OVERLOADED]++;
	pthread_mutex_unlock(&unwinder->lock);
	return count;
}

void hr_unwinder_report(struct hr_unwinder *unwinder)
{
	static const char *const reasons[HOOKREC_UNWIND_ENDS] = {
		[HOOKREC_UNWIND_NO_RULE] =
			"in code that has neither unwind tables nor frame pointers; compile it "
			"with -fasynchronous-unwind-tables, or have its JIT keep frame pointers",
		[HOOKREC_UNWIND_BAD_RULE] =
			"where a file's unwind table led nowhere, or the stack was not paged in",
		[HOOKREC_UNWIND_TOO_DEEP] = "at 127 frames, without the outer ones",
		[HOOKREC_UNWIND_NO_TABLE] =
			"by frame pointers, while a new file's table was being loaded; ustack and "
			"bpf_get_stackid() with no frames to skip do not have this gap",
		[HOOKREC_UNWIND_OVERLOADED] =
			"as too many were being unwound at once; take fewer, or filter first",
		[HOOKREC_UNWIND_FOREIGN] = "if they lack frame pointers, being of 32-bit processes",
	};

	if (!unwinder || !unwinder->rings)
		return;
	pthread_mutex_lock(&unwinder->lock);
	ring_buffer__consume(unwinder->rings);
	HR_VEC_FOR_EACH(client, &unwinder->clients) {
		struct hookrec_unwind_settings settings = { 0 };

		bpf_map_lookup_elem((*client)->settings, &(uint32_t){ 0 }, &settings);
		for (size_t i = 0; i < HOOKREC_UNWIND_ENDS; i++)
			unwinder->ends[i] += settings.ends[i];
	}
	for (size_t i = 0; i < HOOKREC_UNWIND_ENDS; i++) {
		if (reasons[i] && unwinder->ends[i])
			hr_warn(unwinder->log, "%llu user stack%s cut short %s",
				(unsigned long long)unwinder->ends[i],
				unwinder->ends[i] == 1 ? " was" : "s were", reasons[i]);
	}
	if (unwinder->error)
		hr_warn(unwinder->log, "some user stacks follow only frame pointers: %s",
			unwinder->error->message);
	pthread_mutex_unlock(&unwinder->lock);
}
