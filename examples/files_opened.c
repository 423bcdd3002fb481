/*
 * Shows each file that is opened, by a command or by anybody.
 *
 *   hookrec -e examples/files_opened.c make
 *   hookrec -e examples/files_opened.c --set failed_only=true
 */
#define LONGEST_PATH 4096

const volatile bool failed_only;

struct opened {
	u32 pid;
	int result;
	char comm[16];
	char path[];
};

/* The path's address, for each thread that is inside the call. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, u32);
	__type(value, u64);
} paths SEC(".maps");

/* An event is too large for the stack. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, char[sizeof(struct opened) + LONGEST_PATH]);
} scratch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 << 10);
} events SEC(".maps");

static int enter(u64 path)
{
	u32 thread = bpf_get_current_pid_tgid();

	if (hookrec_is_target())
		bpf_map_update_elem(&paths, &thread, &path, BPF_ANY);
	return 0;
}

/* The path is read on the way out: before the call, its page may not be in memory yet. */
static int leave(int result)
{
	u32 thread = bpf_get_current_pid_tgid(), zero = 0;
	u64 *path = bpf_map_lookup_elem(&paths, &thread);
	struct opened *event = bpf_map_lookup_elem(&scratch, &zero);
	long size;

	if (!path || !event)
		return 0;
	event->pid = bpf_get_current_pid_tgid() >> 32;
	event->result = result;
	bpf_get_current_comm(event->comm, sizeof(event->comm));
	size = bpf_probe_read_user_str(event->path, LONGEST_PATH, (void *)*path);
	if (size < 0)
		size = 0;
	if (result < 0 || !failed_only)
		bpf_ringbuf_output(&events, event, sizeof(*event) + size, 0);
	bpf_map_delete_elem(&paths, &thread);
	return 0;
}

#define TRACE(call, path_argument)                                                                 \
	SEC("tp/syscalls/sys_enter_" #call)                                                        \
	int enter_##call(struct trace_event_raw_sys_enter *ctx)                                    \
	{                                                                                          \
		return enter(ctx->args[path_argument]);                                            \
	}                                                                                          \
	SEC("tp/syscalls/sys_exit_" #call)                                                         \
	int leave_##call(struct trace_event_raw_sys_exit *ctx)                                     \
	{                                                                                          \
		return leave(ctx->ret);                                                            \
	}

TRACE(openat, 1)
TRACE(openat2, 1)
#ifdef __TARGET_ARCH_x86
TRACE(open, 0)
TRACE(creat, 0)
#endif

SEC("perfhook:record_start")
void header(void)
{
	printf("%-7s %-16s %4s %3s %s\n", "PID", "COMM", "FD", "ERR", "PATH");
}

SEC("perfhook:event/events")
void show(void *ctx, const struct opened *event, unsigned long size)
{
	bool failed = event->result < 0;

	printf("%-7u %-16s %4d %3d %s\n", event->pid, hookrec_printable(event->comm),
	       failed ? -1 : event->result, failed ? -event->result : 0,
	       size > sizeof(*event) ? hookrec_printable(event->path) : "[unreadable]");
}
