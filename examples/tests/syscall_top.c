#include "../syscall_top.c"

/* Larger than any real pid, so the script takes these processes for gone. */
#define SHELL 9000001ull
#define COMPILER 9000002ull

static void make_calls(u64 pid, const char *comm, int calls)
{
	hookrec_set_comm(comm);
	will_return_count(bpf_get_current_pid_tgid, pid << 32 | pid, 2 * calls);
	while (calls--)
		hookrec_run(count, NULL, 0);
}

static const char *screen(void)
{
	draw();
	return strstr(hookrec_output(), "CALLS\n") + strlen("CALLS\n");
}

SEC("perfhook:test")
void shows_the_busiest_first(void)
{
	make_calls(SHELL, "sh", 1);
	make_calls(COMPILER, "cc", 3);
	assert_string_equal(screen(), "9000002 cc                        3\n"
				      "9000001 sh                        1\n");
}

SEC("perfhook:test")
void shows_only_new_calls_and_forgets_the_dead(void)
{
	rows = 1;
	make_calls(SHELL, "sh", 1);
	make_calls(COMPILER, "cc", 3);
	assert_string_equal(screen(), "9000002 cc                        3\n");
	make_calls(SHELL, "sh", 2);
	assert_string_equal(screen(), "9000001 sh                        2\n");
	assert_null(bpf_map_lookup_elem(&processes, &(u32){ COMPILER }));
}
