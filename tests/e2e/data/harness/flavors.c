/* Programs that read through CO-RE flavors, as libbpf's tools do for fields that were renamed. */
#define RELOCATED __attribute__((preserve_access_index))

struct thing {
	long before[3];
	int count;
	union {
		long other;
		struct {
			int first;
			unsigned int low : 3, high : 5;
			int nested;
		};
	};
} RELOCATED;

struct thing___new {
	int nested;
	int count;
	unsigned int high : 5;
} RELOCATED;

struct thing___old {
	int number;
} RELOCATED;

struct task_struct___own {
	int pid;
} RELOCATED;

struct task_struct___brief {
	int tgid;
} RELOCATED;

int nested, high;

SEC("raw_tp/sys_enter")
int count(u64 *ctx)
{
	struct thing___old *old = (void *)ctx[0];
	struct thing___new *new = (void *)ctx[0];

	if (bpf_core_field_exists(old->number) || !bpf_core_field_exists(new->nested))
		return -1;
	nested = BPF_CORE_READ(new, nested);
	high = BPF_CORE_READ_BITFIELD_PROBED(new, high);
	return BPF_CORE_READ(new, count);
}

SEC("raw_tp/sys_enter")
int own_pid(u64 *ctx)
{
	return BPF_CORE_READ((struct task_struct___own *)ctx[0], pid);
}

SEC("tp_btf/sched_wakeup")
int woken(u64 *ctx)
{
	return ((struct task_struct___brief *)ctx[0])->tgid;
}

SEC("perfhook:test")
void members_are_found_by_name(void)
{
	struct thing thing = { .count = 7, .low = 5, .high = 19, .nested = 8 };

	assert_int_equal(hookrec_run(count, &(u64){ (u64)&thing }, sizeof(u64)), 7);
	assert_int_equal(nested, 8);
	assert_int_equal(high, 19);
}

SEC("perfhook:test")
void so_are_those_of_kernel_types(void)
{
	static struct task_struct task = { .tgid = 42 };

	assert_int_equal(hookrec_run(woken, &(u64){ (u64)&task }, sizeof(u64)), 42);
}

SEC("perfhook:test")
void a_flavor_that_is_built_keeps_its_layout(void)
{
	struct task_struct___own own = { .pid = 9 };

	assert_int_equal(hookrec_run(own_pid, &(u64){ (u64)&own }, sizeof(u64)), 9);
}
