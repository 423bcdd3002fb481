/*
 * The program that Intel PT traces are generated from: pt_workload COUNT [kernel]. It is linked
 * statically, and takes every kind of branch.
 */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone, used))
#define PAGES ((char *)0x70000000) /* see tests/support/x86_path.h */

/* through_retpoline(function) jumps by returning; soft_write(value) is perf's emulated PTWRITE. */
void through_retpoline(void (*function)(void));
void soft_write(unsigned long value);
__asm__(".text\n"
	".globl through_retpoline; .type through_retpoline, @function\n"
	"through_retpoline: call 2f\n"
	"1: pause; jmp 1b\n"
	"2: mov %rdi, (%rsp); ret\n"
	".size through_retpoline, . - through_retpoline\n"
	".globl soft_write; .type soft_write, @function\n"
	"soft_write: jmp 1f; ud2; .ascii \"perf,ptwrite  \"\n"
	"1:\n.rept 64\nshl $1, %rdi; jc 2f; nop\n2:\n.endr\nret\n"
	".size soft_write, . - soft_write\n");

static jmp_buf way_out;
static volatile int sink;

KEPT static void leaf(void)
{
	sink++;
}

/* Deeper than the hardware's return stack; with `kernel`, than a timeline shows. */
KEPT static void descend(int depth, int leaps)
{
	if (depth)
		descend(depth - 1, leaps);
	else if (leaps)
		longjmp(way_out, 1);
	sink++;
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

KEPT static void sort_numbers(int count)
{
	char **texts = calloc(count, sizeof(*texts)), text[64];
	unsigned long state = 1;

	for (int i = 0; i < count; i++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		snprintf(text, sizeof(text), "%g %lx", (double)(state >> 40) / 7, state);
		texts[i] = strdup(text);
		if (i % 8 == 0)
			sink += getppid();
	}
	qsort(texts, count, sizeof(*texts), compare);
	for (int i = 0; i < count; i++) {
		sink += strtod(texts[i], NULL) > 1000;
		free(texts[i]);
	}
	free(texts);
}

KEPT static void run_code(char *page, const char *code, size_t size)
{
	memcpy(page, code, size);
	through_retpoline((void (*)(void))page);
	sink++;
}

/* Each page holds first one function and then another, with other branches. */
KEPT static int replace_code(void)
{
	/* mov $3, %ecx; 1: dec %ecx; jnz 1b; ret */
	static const char loop[] = "\xb9\x03\x00\x00\x00\xff\xc9\x75\xfc\xc3";
	/* nop; call 1f; ret; 1: xor %eax, %eax; ret */
	static const char call[] = "\x90\xe8\x01\x00\x00\x00\xc3\x31\xc0\xc3";

	if (mmap(PAGES, 8192, PROT_READ | PROT_WRITE | PROT_EXEC,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != PAGES)
		return 1;
	for (char *page = PAGES; page < PAGES + 8192; page += 4096) {
		run_code(page, loop, sizeof(loop));
		run_code(page, call, sizeof(call));
		run_code(page, loop, sizeof(loop));
	}
	return 0;
}

int main(int argc, char **argv)
{
	descend(argc > 2 ? 300 : 80, 0);
	if (!setjmp(way_out))
		descend(5, 1);
	through_retpoline(leaf);
	soft_write(0x6f6c6c6568);
	sort_numbers(atoi(argv[1]));
	return argc > 2 ? replace_code() : 0;
}
