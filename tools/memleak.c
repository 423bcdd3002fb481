/*
 * Shows the memory that was allocated during the run and not freed, as bytes by stack.
 *
 *     $ hookrec -e memleak -p redis-server --duration 30s
 *     $ hookrec -e memleak ./program
 *
 * It probes each allocator that the target has: libc's, jemalloc, tcmalloc or its own malloc.
 * Memory that a program keeps on purpose shows too. Each allocation costs some microseconds.
 */
OPTION(const char *, allocator, "*", "the program or library that has malloc");
OPTION(int, top, 10, "show only so many stacks");

#define AT(kind, names) "?" kind "/${allocator}:?(je_)?(" names ")"
#define BY_SIZE "malloc|mallocx|valloc"
#define RESIZING "realloc|rallocx"
#define ALIGNED "aligned_alloc|memalign"
#define ALL BY_SIZE "|calloc|" RESIZING "|" ALIGNED "|posix_memalign"

struct place {
	u64 process, address;
};

struct block {
	u64 size;
	hookrec_stack_t stack;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 21);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct place);
	__type(value, struct block);
} live SEC(".maps");

static __thread struct block asked;
static __thread u64 replaced, *answer;
static __thread bool in_new;

static void ask(u64 size, u64 old, u64 *result)
{
	asked.size = size;
	replaced = old;
	answer = result;
	in_new = false;
}

static void release(u64 address)
{
	bpf_map_delete_elem(&live, &(struct place){ curtask->tgid, address });
}

/* A program that takes stacks is slow to load, so there is only this one. */
ON(AT("uprobe", ALL))
{
	asked.stack = ustack;
}

ON(AT("uprobe", BY_SIZE))
{
	ask(arg0, 0, NULL);
}

ON(AT("uprobe", "calloc"))
{
	ask(arg0 * arg1, 0, NULL);
}

ON(AT("uprobe", RESIZING))
{
	ask(arg1, arg0, NULL);
}

ON(AT("uprobe", ALIGNED))
{
	ask(arg1, 0, NULL);
}

ON(AT("uprobe", "posix_memalign"))
{
	ask(arg2, 0, (u64 *)arg0);
}

ON(AT("uprobe", "free|*dallocx|free_*sized"))
{
	release(arg0);
}

/* One of these may call another. The inner return takes the request, so a block counts once. */
ON(AT("uretprobe", ALL))
{
	struct place place = { curtask->tgid, !answer ? retval : (int)retval ? 0 : *answer };
	struct block block = asked;

	if (replaced && (place.address || !block.size))
		release(replaced);
	if (place.address && block.size) {
		bpf_map_update_elem(&live, &place, &block, BPF_ANY);
		count(allocations);
	}
	asked.size = replaced = 0;
}

/* A return probe on C++'s operator would abort a program that throws, so it is only watched. */
ON("?uprobe/${allocator}:_Znwm")
{
	if (in_new)
		count(unseen);
	in_new = true;
}

static long add_up(void *map, struct place *place, struct block *block, void *unused)
{
	sum(bytes_not_freed, block->size, block->stack);
	return 0;
}

ON("perfhook:record_end")
{
	long blocks = bpf_for_each_map_elem(&live, add_up, NULL, 0);

	print(allocations);
	print(bytes_not_freed, top);
	if (!get(allocations))
		fputs("memleak saw no allocation: the target was idle, or has an allocator that "
		      "--allocator must name.\n",
		      stderr);
	else if (!blocks)
		fputs("memleak saw each of these allocations freed.\n", stderr);
	if (get(unseen))
		fputs("memleak does not see C++'s new here, since it does not call malloc.\n",
		      stderr);
}
