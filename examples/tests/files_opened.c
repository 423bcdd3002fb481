#include "../files_opened.c"

/* Gives what the script prints for one call. */
static const char *open_file(const char *path, long result)
{
	struct trace_event_raw_sys_enter call = { .args[1] = (u64)path };
	struct trace_event_raw_sys_exit back = { .ret = result };

	will_return_maybe(bpf_get_current_pid_tgid, 100ull << 32 | 101);
	hookrec_set_comm("cat");
	hookrec_run(enter_openat, &call, sizeof(call));
	hookrec_run(leave_openat, &back, sizeof(back));
	assert_null(bpf_map_lookup_elem(&paths, &(u32){ 101 }));
	return hookrec_output();
}

SEC("perfhook:test")
void shows_the_path_and_the_result(void)
{
	assert_string_equal(open_file("/etc/hosts", 3),
			    "100     cat                 3   0 /etc/hosts\n");
	assert_string_equal(open_file("/no\nsuch", -ENOENT),
			    "100     cat                -1   2 /no\\nsuch\n");
}

SEC("perfhook:test")
void says_when_the_path_is_unreadable(void)
{
	assert_non_null(strstr(open_file(NULL, -EFAULT), " 14 [unreadable]\n"));
}

SEC("perfhook:test")
void can_show_only_failures(void)
{
	failed_only = true;
	assert_string_equal(open_file("/etc/hosts", 3), "");
	assert_non_null(strstr(open_file("/root", -EACCES), "/root"));
}

SEC("perfhook:test")
void leaves_out_other_processes(void)
{
	will_return(hookrec_is_target, false);
	assert_string_equal(open_file("/etc/hosts", 3), "");
}
