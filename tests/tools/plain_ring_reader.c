/*
 * The peer in the events benchmark: what a plain libbpf tool does with a ring buffer.
 *   plain_ring_reader OBJECT COMMAND...
 */
#include <bpf/libbpf.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

struct event {
	unsigned long long number;
	unsigned int pid;
	char comm[16];
};

static int print_event(void *context __attribute__((unused)), void *data,
		       size_t size __attribute__((unused)))
{
	const struct event *event = data;

	printf("%u %s %llu\n", event->pid, event->comm, event->number);
	return 0;
}

int main(int argc, char **argv)
{
	struct bpf_object *object = argc > 2 ? bpf_object__open(argv[1]) : NULL;
	struct ring_buffer *ring;
	pid_t command;

	if (!object || bpf_object__load(object) ||
	    !bpf_program__attach(bpf_object__next_program(object, NULL)))
		return 1;
	ring = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "events"), print_event,
				NULL, NULL);
	if (!ring || (command = fork()) < 0)
		return 1;
	if (!command) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	while (!waitpid(command, NULL, WNOHANG))
		ring_buffer__poll(ring, 100);
	ring_buffer__consume(ring);
	return 0;
}
