/* What a BPF program can ask about the traced command. */
#pragma once

/*
 * One bit for each thread id, set for a thread that is outside the target. hookrec puts a map of
 * full size in this one's place when there is a target; as it stands, nobody is outside.
 */
struct {
	__uint(type, 2); /* BPF_MAP_TYPE_ARRAY, which a script may define for itself */
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, 8);
} hookrec_outside __attribute__((section(".maps")));

/* True in the command (or the -p process) and its descendants; everywhere if there is none. */
static inline __attribute__((always_inline, unused)) _Bool hookrec_is_target(void)
{
	unsigned int thread = bpf_get_current_pid_tgid();
	unsigned int word = thread / 64;
	unsigned long long *outside = bpf_map_lookup_elem(&hookrec_outside, &word);

	return !outside || !(*outside >> (thread % 64) & 1);
}
