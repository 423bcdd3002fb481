/*
 * Shows each program that is started, with its arguments.
 *
 *   hookrec -e examples/processes_started.c ./configure
 */
struct started {
	u32 pid;
	u32 parent;
	u32 size; /* of all the arguments, even those that did not fit */
	char arguments[1024];
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 << 10);
} events SEC(".maps");

SEC("raw_tp/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
	struct started *event;
	u64 start, size;

	if (!hookrec_is_target() || !(event = bpf_ringbuf_reserve(&events, sizeof(*event), 0)))
		return 0;
	start = BPF_CORE_READ(task, mm, arg_start);
	size = BPF_CORE_READ(task, mm, arg_end) - start;
	event->pid = BPF_CORE_READ(task, tgid);
	event->parent = BPF_CORE_READ(task, real_parent, tgid);
	event->size = size;
	if (size > sizeof(event->arguments))
		size = sizeof(event->arguments);
	bpf_probe_read_user(event->arguments, size, (void *)start);
	bpf_ringbuf_submit(event, 0);
	return 0;
}

SEC("perfhook:record_start")
void header(void)
{
	printf("%-7s %-7s %s\n", "PID", "PARENT", "COMMAND");
}

SEC("perfhook:event/events")
void show(void *ctx, struct started *event)
{
	bool cut = event->size > sizeof(event->arguments);
	u32 size = cut ? sizeof(event->arguments) : event->size;

	/* Each argument ends in a NUL. */
	for (u32 i = 0; i + 1 < size; i++)
		if (!event->arguments[i])
			event->arguments[i] = ' ';
	event->arguments[size ? size - 1 : 0] = 0;
	printf("%-7u %-7u %s%s\n", event->pid, event->parent, hookrec_printable(event->arguments),
	       cut ? "..." : "");
}
