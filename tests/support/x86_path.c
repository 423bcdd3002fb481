#include "tests/support/x86_path.h"

#include <Zydis/Zydis.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#ifdef __x86_64__

struct tracee {
	pid_t pid;
	int memory;
	struct path_code pages[2];
	struct path_step known[1 << 16];
};

static struct hr_error *read_mappings(struct path *path, pid_t pid)
{
	char line[1024], access[8];

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);

	HR_AUTO_FCLOSE FILE *maps = fopen(line, "r");
	struct path_mapping mapping;

	if (!maps)
		return hr_error_errno(errno, "%s", line);
	while (fgets(line, sizeof(line), maps)) {
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %7s %" SCNx64 " %*s %*s %511[^\n]",
			   &mapping.start, &mapping.end, access, &mapping.offset,
			   mapping.name) == 5 &&
		    access[2] == 'x' && mapping.name[0] == '/')
			HR_VEC_PUSH(&path->mappings, mapping);
	}
	return NULL;
}

static enum path_kind kind_of(const ZydisDecodedInstruction *insn)
{
	bool direct = insn->raw.imm[0].is_relative;

	switch (insn->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return PATH_CONDITIONAL;
	case ZYDIS_CATEGORY_CALL:
		return !direct			  ? PATH_INDIRECT_CALL
		       : insn->raw.imm[0].value.s ? PATH_CALL
						  : PATH_PLAIN;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return direct ? PATH_PLAIN : PATH_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_RET:
		return PATH_RETURN;
	case ZYDIS_CATEGORY_SYSCALL:
		return PATH_SYSCALL;
	default:
		return PATH_PLAIN;
	}
}

static struct hr_error *classify(const struct tracee *tracee, uint64_t ip, struct path_step *step)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ssize_t size = pread(tracee->memory, bytes, sizeof(bytes), (off_t)ip);
	ZydisDecodedInstruction insn;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (size <= 0 ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &insn)))
		return hr_error_new("no instruction at %#" PRIx64, ip);
	*step = (struct path_step){ ip, kind_of(&insn), insn.length, 0 };
	return NULL;
}

static struct hr_error *add_kernel_step(struct path *path, struct tracee *tracee, uint64_t ip)
{
	struct path_code code = { .page = (ip - PATH_PAGES) / PATH_PAGE_SIZE };
	struct path_step step;

	HR_TRY(classify(tracee, ip, &step));
	if (pread(tracee->memory, code.bytes, sizeof(code.bytes),
		  (off_t)(ip - ip % PATH_PAGE_SIZE)) < 0)
		return hr_error_errno(errno, "cannot read %#" PRIx64, ip);
	if (memcmp(code.bytes, tracee->pages[code.page].bytes, sizeof(code.bytes))) {
		HR_VEC_PUSH(&path->codes, tracee->pages[code.page] = code);
		/* It must be known before the branch that leads here. */
		path->steps.items[path->steps.count - 1].new_code = path->codes.count;
	}
	step.ip += PATH_KERNEL_PAGES - PATH_PAGES;
	HR_VEC_PUSH(&path->steps, step);
	return NULL;
}

static struct hr_error *add_step(struct path *path, struct tracee *tracee, uint64_t ip)
{
	struct path_step *known = &tracee->known[ip % HR_ARRAY_SIZE(tracee->known)];

	if (ip - PATH_PAGES < HR_ARRAY_SIZE(tracee->pages) * PATH_PAGE_SIZE)
		return add_kernel_step(path, tracee, ip);
	if (known->ip != ip)
		HR_TRY(classify(tracee, ip, known));
	/* A REP prefix traps at every turn, but is traced as one instruction. */
	if (!path->steps.count || path->steps.items[path->steps.count - 1].ip != ip)
		HR_VEC_PUSH(&path->steps, *known);
	return NULL;
}

static struct hr_error *follow(struct path *path, struct tracee *tracee)
{
	int status;

	do {
		HR_TRY(add_step(
			path, tracee,
			ptrace(PTRACE_PEEKUSER, tracee->pid, offsetof(struct user, regs.rip), 0)));
		if (ptrace(PTRACE_SINGLESTEP, tracee->pid, 0, 0) ||
		    waitpid(tracee->pid, &status, 0) < 0)
			return hr_error_errno(errno, "cannot step");
	} while (WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
	return status ? hr_error_new("the program failed, with wait status %#x", status) : NULL;
}

/* Stepping is several times as fast when nothing has to wake another CPU. */
static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

struct hr_error *path_trace(struct path *path, char **argv)
{
	HR_AUTO_FREE struct tracee *tracee = HR_OR_NOMEM(calloc(1, sizeof(*tracee)));
	char name[64];
	int status;

	stay_on_this_cpu();
	if (!(tracee->pid = fork())) {
		/* String functions branch by alignment, and two runs should take one path. */
		personality(ADDR_NO_RANDOMIZE);
		if (!ptrace(PTRACE_TRACEME, 0, 0, 0))
			execve(argv[0], argv, (char *[]){ NULL });
		_exit(127);
	}
	if (tracee->pid < 0 || waitpid(tracee->pid, &status, 0) < 0 || !WIFSTOPPED(status))
		return hr_error_new("cannot start %s", argv[0]);
	ptrace(PTRACE_SETOPTIONS, tracee->pid, 0, PTRACE_O_EXITKILL);
	snprintf(name, sizeof(name), "/proc/%d/mem", tracee->pid);

	HR_AUTO_CLOSE int memory = tracee->memory = open(name, O_RDONLY);

	if (memory < 0)
		return hr_error_errno(errno, "%s", name);
	HR_TRY(read_mappings(path, tracee->pid));
	return follow(path, tracee);
}

#else

struct hr_error *path_trace(struct path *path HR_UNUSED, char **argv HR_UNUSED)
{
	return hr_error_new("only an x86-64 machine can step an x86-64 program");
}

#endif
