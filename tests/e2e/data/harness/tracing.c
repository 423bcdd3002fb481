/* Tracing programs of each type, with tests that must pass in both engines. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4);
	__type(key, u32);
	__type(value, u64);
} counts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u64);
} per_cpu SEC(".maps");

const volatile u64 step = 1;
u64 seen[4];
char text[32];

SEC("tracepoint/raw_syscalls/sys_enter")
int count(struct trace_event_raw_sys_enter *ctx)
{
	u32 id = ctx->id, zero = 0;
	u64 first = step, *value = bpf_map_lookup_elem(&per_cpu, &zero);

	if (value)
		*value += ctx->args[5];
	value = bpf_map_lookup_elem(&counts, &id);
	if (!value)
		return bpf_map_update_elem(&counts, &id, &first, BPF_NOEXIST);
	*value += step;
	return 1;
}

static int enter(u32 id)
{
	struct trace_event_raw_sys_enter event = { .id = id, .args[5] = 10 };

	return hookrec_run(count, &event, sizeof(event));
}

static u64 count_of(u32 id)
{
	u64 *value = bpf_map_lookup_elem(&counts, &id);

	assert_non_null(value);
	return *value;
}

SEC("perfhook:test")
void counts_events(void *ctx)
{
	assert_int_equal(enter(7), 0);
	assert_int_equal(enter(7), 1);
	assert_int_equal(count_of(7), 2);
	seen[0] = 99;
}

SEC("perfhook:test")
void starts_fresh(void)
{
	assert_null(bpf_map_lookup_elem(&counts, &(u32){ 7 }));
	assert_int_equal(seen[0], 0);
}

SEC("perfhook:test")
void a_full_map_refuses(void)
{
	for (u32 id = 0; id < 4; id++)
		assert_int_equal(enter(id), 0);
	assert_int_equal(enter(4), -E2BIG);
}

SEC("perfhook:test")
void what_the_test_stores_reaches_the_program(void)
{
	bpf_map_update_elem(&counts, &(u32){ 1 }, &(u64){ 40 }, BPF_ANY);
	*(u64 *)bpf_map_lookup_elem(&counts, &(u32){ 1 }) += 1;
	enter(1);
	assert_int_equal(count_of(1), 42);
}

SEC("perfhook:test")
void constants_can_change_between_runs(void)
{
	enter(1);
	*(volatile u64 *)&step = 10;
	enter(1);
	assert_int_equal(count_of(1), 11);
}

SEC("perfhook:test")
void each_cpu_has_its_own_value(void)
{
	hookrec_set_cpu(0);
	enter(1);
	hookrec_set_cpu(1);
	enter(1);
	enter(1);
	assert_int_equal(*(u64 *)bpf_map_lookup_percpu_elem(&per_cpu, &(u32){ 0 }, 0), 10);
	assert_int_equal(*(u64 *)bpf_map_lookup_percpu_elem(&per_cpu, &(u32){ 0 }, 1), 20);
}

SEC("perfhook:test")
void map_helpers_can_be_mocked(void)
{
	u64 made_up = 5;

	will_return(bpf_map_lookup_elem, NULL);
	will_return(bpf_map_lookup_elem, &made_up);
	assert_int_equal(enter(1), 1);
	assert_int_equal(made_up, 6);
	will_return(bpf_map_update_elem, -ENOMEM);
	assert_int_equal(enter(1), -ENOMEM);
	assert_null(bpf_map_lookup_elem(&counts, &(u32){ 1 }));
}

SEC("raw_tp/sys_enter")
int identify(void *ctx)
{
	if (!hookrec_is_target())
		return -1;
	seen[0] = bpf_ktime_get_ns();
	seen[1] = bpf_ktime_get_ns();
	seen[2] = bpf_get_current_pid_tgid();
	bpf_get_current_comm(text, sizeof(text));
	bpf_printk("%s is %d", text, 7);
	return bpf_get_smp_processor_id();
}

SEC("perfhook:test")
void built_in_helpers_give_the_truth(void)
{
	u64 before = bpf_ktime_get_ns();

	hookrec_set_comm("tester");
	assert_int_equal(hookrec_run(identify, NULL, 0), bpf_get_smp_processor_id());
	assert_in_range(seen[0], before, seen[1]);
	assert_in_range(seen[1], seen[0], bpf_ktime_get_ns());
	assert_int_equal(seen[2] >> 32, getpid());
	assert_string_equal(text, "tester");
	assert_string_equal(hookrec_output(), "tester is 7\n");
}

SEC("perfhook:test")
void mocks_are_used_in_order(void)
{
	will_return_count(bpf_ktime_get_ns, 100, 3);
	will_return_always(bpf_ktime_get_ns, 200);
	will_return(bpf_get_current_pid_tgid, 5ull << 32 | 6);
	will_return(bpf_get_current_comm, "bash");
	will_return_maybe(bpf_get_prandom_u32, 4);
	hookrec_run(identify, NULL, 0);
	assert_memory_equal(seen, ((u64[]){ 100, 100, 5ull << 32 | 6 }), 24);
	assert_string_equal(text, "bash");
	hookrec_run(identify, NULL, 0);
	assert_memory_equal(seen, ((u64[]){ 100, 200 }), 16);
	assert_int_equal(seen[2] >> 32, getpid());
}

SEC("perfhook:test")
void the_target_filter_can_be_mocked(void)
{
	will_return(hookrec_is_target, false);
	assert_int_equal(hookrec_run(identify, NULL, 0), -1);
}

SEC("kprobe/do_sys_openat2")
int BPF_KPROBE(open_file, int directory, const char *name)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	seen[0] = directory;
	seen[1] = BPF_CORE_READ(task, real_parent, tgid);
	return bpf_probe_read_user_str(text, 8, name);
}

SEC("perfhook:test")
void probes_read_what_the_test_built(void)
{
	static struct task_struct parent = { .tgid = 77 }, task = { .real_parent = &parent };
	struct pt_regs regs = { 0 };

	PT_REGS_PARM1(&regs) = 3;
	PT_REGS_PARM2(&regs) = (long)"/etc/passwd";
	will_return_always(bpf_get_current_task, &task);
	assert_int_equal(hookrec_run(open_file, &regs, sizeof(regs)), 8);
	assert_string_equal(text, "/etc/pa");
	assert_int_equal(seen[0], 3);
	assert_int_equal(seen[1], 77);

	PT_REGS_PARM2(&regs) = 16;
	task.real_parent = NULL;
	assert_int_equal(hookrec_run(open_file, &regs, sizeof(regs)), -EFAULT);
	assert_string_equal(text, "");
	assert_int_equal(seen[1], 0);

	will_return_data(bpf_probe_read_user_str, 4, "abc", 4);
	assert_int_equal(hookrec_run(open_file, &regs, sizeof(regs)), 4);
	assert_string_equal(text, "abc");
}

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, u64);
} wakings SEC(".maps");

static __noinline int parent_of(struct task_struct *task)
{
	return task->real_parent->pid;
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(wake, struct task_struct *task)
{
	u64 *count = bpf_task_storage_get(&wakings, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	seen[0] = parent_of(task);
	seen[1] = bpf_get_current_task_btf()->pid;
	seen[2] = count ? ++*count : 0;
	__builtin_memcpy(text, task->comm, 16);
	return 0;
}

SEC("perfhook:test")
void typed_pointers_are_followed(void)
{
	struct task_struct parent = { .pid = 5 },
			   task = { .real_parent = &parent, .comm = "worker" };
	u64 arguments[] = { (u64)&task };

	will_return_count(bpf_get_current_task_btf, &parent, 2);
	hookrec_run(wake, arguments, sizeof(arguments));
	hookrec_run(wake, arguments, sizeof(arguments));
	assert_memory_equal(seen, ((u64[]){ 5, 5, 2 }), 24);
	assert_string_equal(text, "worker");
}

SEC("sched:sched_process_exec")
int read_name(struct trace_event_raw_sched_process_exec *ctx)
{
	return bpf_probe_read_kernel_str(text, sizeof(text),
					 (char *)ctx + (ctx->__data_loc_filename & 0xffff));
}

SEC("perfhook:test")
void strings_inside_the_context_are_read(void)
{
	struct {
		struct trace_event_raw_sched_process_exec fixed;
		char name[8];
	} event = { .fixed.__data_loc_filename = sizeof(event.fixed), .name = "/bin/ls" };

	assert_int_equal(hookrec_run(read_name, &event, sizeof(event)), 8);
	assert_string_equal(text, "/bin/ls");
}

static long add_index(u32 index, void *sum)
{
	*(u64 *)sum += index;
	return index == 9;
}

static long add_value(void *map, u32 *key, u64 *value, u64 *sum)
{
	*sum += *value;
	bpf_map_delete_elem(map, key);
	return 0;
}

SEC("perf_event")
int sample(struct bpf_perf_event_data *ctx)
{
	u64 sum = 0, values = 0;

	seen[0] = bpf_loop(100, add_index, &sum, 0);
	seen[1] = sum;
	seen[2] = bpf_for_each_map_elem(&counts, add_value, &values, 0) * 1000 + values;
	seen[3] = bpf_get_current_cgroup_id();
	return 1000 / ctx->sample_period;
}

SEC("perfhook:test")
void loops_call_back(void)
{
	struct bpf_perf_event_data event = { .sample_period = 10 };

	enter(1);
	enter(2);
	enter(2);
	will_return_always(bpf_get_current_cgroup_id, 12);
	assert_int_equal(hookrec_run(sample, &event, sizeof(event)), 100);
	assert_memory_equal(seen, ((u64[]){ 10, 45, 2003, 12 }), 32);
	assert_null(bpf_map_lookup_elem(&counts, &(u32){ 2 }));
	event.sample_period = 0;
	assert_int_equal(hookrec_run(sample, &event, sizeof(event)), 0);
}

extern struct task_struct *bpf_task_from_pid(int pid) __ksym;
extern void bpf_task_release(struct task_struct *task) __ksym;
extern unsigned int LINUX_KERNEL_VERSION __kconfig;

/* Its offsets are not the kernel's. */
struct task_struct___own {
	unsigned int in_execve : 1;
	int tgid;
} __attribute__((preserve_access_index));

__noinline int first_argument(struct pt_regs *regs)
{
	return PT_REGS_PARM1(regs);
}

SEC("uprobe")
int portable(struct pt_regs *regs)
{
	struct task_struct___own *task = (void *)PT_REGS_PARM2(regs);
	char format[] = "Linux %d\n";

	bpf_trace_printk(format, sizeof(format), LINUX_KERNEL_VERSION >> 16 > 4);
	return first_argument(regs) + BPF_CORE_READ(task, tgid) +
	       BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

SEC("perfhook:test")
void relocations_keep_the_compiled_layout(void)
{
	struct pt_regs regs = { 0 };

	PT_REGS_PARM1(&regs) = 100;
	PT_REGS_PARM2(&regs) = (long)&(struct task_struct___own){ 1, 20 };
	assert_int_equal(hookrec_run(portable, &regs, sizeof(regs)), 121);
	assert_string_equal(hookrec_output(), "Linux 1\n");
}

#ifndef WITHOUT_KFUNCS
SEC("tp_btf/sched_wakeup")
int find_init(void *ctx)
{
	struct task_struct *task = bpf_task_from_pid(1);
	int tgid = task ? task->tgid : -1;

	if (task)
		bpf_task_release(task);
	return tgid;
}

SEC("perfhook:test")
void kfuncs_can_be_mocked(void)
{
	will_return(bpf_task_from_pid, &(struct task_struct){ .tgid = 9 });
	will_return(bpf_task_from_pid, NULL);
	assert_int_equal(hookrec_run(find_init, NULL, 0), 9);
	assert_int_equal(hookrec_run(find_init, NULL, 0), -1);
}
#endif

SEC("syscall")
int double_it(struct { int value; } * ctx)
{
	ctx->value *= 2;
	return 3;
}

SEC("perfhook:test")
void a_syscall_program_writes_its_context(void)
{
	int value = 21;

	assert_int_equal(hookrec_run(double_it, &value, sizeof(value)), 3);
	assert_int_equal(value, 42);
}
