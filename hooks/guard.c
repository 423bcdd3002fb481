/* The checked longjmp refuses to go from one stack to another. */
#undef _FORTIFY_SOURCE

#include "hooks/guard.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/file.h"
#include "hooks/hooks.h"

enum {
	STACK_SIZE = HR_GUARD_STACK_MIB << 20,
	/* Unmapped space below the stack, wide enough that a large frame does not leap it. */
	GAP_SIZE = 256 << 20,
	SIGNAL_STACK_SIZE = 128 << 10,
	FENCE_SIZE = 64 << 10,
	AREA_SIZE = GAP_SIZE + STACK_SIZE + FENCE_SIZE + SIGNAL_STACK_SIZE,
	INTERRUPT_PERIOD_NS = 100 * 1000,
	INTERRUPT_TRIES = 1000,
	LOCK_PATIENCE_NS = 100 * 1000 * 1000,
	UNCACHED_BLOCK = 32 << 10,
	FAILURE_STATUS = 125,
};

static const int crash_signals[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP };

static struct {
	char *area;
	uintptr_t top;
	pid_t thread;
	timer_t timer;
	bool has_timer;
	bool catches_exit;
	stack_t old_signal_stack;
	struct sigaction old_actions[HR_ARRAY_SIZE(crash_signals)];
	sigjmp_buf escape;
	struct hr_guarded_call *volatile call;
	volatile sig_atomic_t interrupt_tries; /* how many are left; 0 if none was asked for */
	volatile sig_atomic_t breaks_lock;
	const char *volatile crashed; /* the name of the last call that did */
	pid_t process;
} guard;

static bool in_guarded_call(void)
{
	return guard.call && gettid() == guard.thread;
}

static _Noreturn void escape(enum hr_guard_ending ending)
{
	siglongjmp(guard.escape, (int)ending);
}

static _Noreturn void escape_handler(enum hr_guard_ending ending, const ucontext_t *context)
{
	sigprocmask(SIG_SETMASK, &context->uc_sigmask, NULL);
	escape(ending);
}

static uintptr_t instruction_of(const ucontext_t *context HR_UNUSED)
{
#if defined(__x86_64__)
	return context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
	return context->uc_mcontext.pc;
#else
	return 0;
#endif
}

static void restore_actions(void)
{
	for (size_t i = 0; i < HR_ARRAY_SIZE(crash_signals); i++)
		sigaction(crash_signals[i], &guard.old_actions[i], NULL);
}

static _Noreturn void give_up(void)
{
	const char *const pieces[] = { "hookrec: hook '", guard.crashed,
				       "' crashed and left hookrec's memory corrupt; the recording "
				       "holds what had been written\n" };

	HR_ARRAY_FOR_EACH(piece, pieces)
		hr_write_all(STDERR_FILENO, *piece, strlen(*piece));
	_exit(FAILURE_STATUS);
}

static void on_crash(int number, siginfo_t *info, void *context)
{
	struct hr_guarded_call *call = guard.call;
	bool faulted = info->si_code > 0;

	if (!in_guarded_call()) {
		if (guard.crashed && getpid() == guard.process)
			give_up();
		restore_actions();
		if (!faulted || number == SIGTRAP)
			raise(number);
		return;
	}
	guard.crashed = call->name;
	call->signal = number;
	call->address = faulted ? (uintptr_t)info->si_addr : 0;
	call->instruction = instruction_of(context);
	if (number == SIGSEGV && guard.top - call->address - 1 < STACK_SIZE + GAP_SIZE)
		escape_handler(HR_GUARD_OVERFLOWED, context);
	escape_handler(HR_GUARD_CRASHED, context);
}

static void break_awaited_lock(const ucontext_t *context HR_UNUSED)
{
#if defined(__x86_64__)
	if (context->uc_mcontext.gregs[REG_RAX] == SYS_futex)
		*(volatile int *)context->uc_mcontext.gregs[REG_RDI] = 0;
#endif
}

/* Waits a little for the hook to come out of libc, where it may hold the allocator's lock. */
static void on_interrupt(int number HR_UNUSED, siginfo_t *info HR_UNUSED, void *context)
{
	const struct hr_guarded_call *call = guard.call;
	uintptr_t instruction = instruction_of(context);

	if (guard.breaks_lock)
		break_awaited_lock(context);
	if (!call || !guard.interrupt_tries)
		return;
	if (guard.interrupt_tries == 1 ||
	    (instruction >= call->code_start && instruction < call->code_end))
		escape_handler(HR_GUARD_INTERRUPTED, context);
	guard.interrupt_tries--;
}

/* This catches err() and the like as well. glibc holds no lock while it calls us. */
static void on_exit_called(int status, void *context HR_UNUSED)
{
	guard.catches_exit = false;
	if (in_guarded_call()) {
		guard.call->status = status;
		escape(HR_GUARD_EXITED);
	}
}

static void set_timer(long period_ns)
{
	struct itimerspec every = { { 0, period_ns }, { 0, period_ns } };

	timer_settime(guard.timer, 0, &every, NULL);
}

/* A hook that ended inside malloc() or free() has left their lock taken, and nobody to give it
 * back. */
static void recover_allocator(void)
{
	void *volatile block;

	guard.breaks_lock = true;
	set_timer(LOCK_PATIENCE_NS);
	block = malloc(UNCACHED_BLOCK);
	free(block);
	set_timer(0);
	guard.breaks_lock = false;
}

const char *hr_hooks_running(void)
{
	const struct hr_guarded_call *call = guard.call;

	return call ? call->name : NULL;
}

void hr_hooks_interrupt(void)
{
	if (!guard.call || guard.interrupt_tries)
		return;
	guard.interrupt_tries = INTERRUPT_TRIES;
	set_timer(INTERRUPT_PERIOD_NS);
}

static struct hr_error *map_stacks(void)
{
	char *area = mmap(NULL, AREA_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			  -1, 0);
	stack_t signal_stack = { .ss_size = SIGNAL_STACK_SIZE };

	if (area == MAP_FAILED)
		return hr_error_errno(errno, "cannot make a stack for the hooks");
	signal_stack.ss_sp = area + AREA_SIZE - SIGNAL_STACK_SIZE;
	if (mprotect(area + GAP_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) ||
	    mprotect(signal_stack.ss_sp, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE) ||
	    sigaltstack(&signal_stack, &guard.old_signal_stack)) {
		int code = errno;

		munmap(area, AREA_SIZE);
		return hr_error_errno(code, "cannot make a stack for the hooks");
	}
	guard.area = area;
	return NULL;
}

struct hr_error *hr_guard_init(void)
{
	struct sigaction action = { .sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN };
	sigset_t ours;

	if (guard.area)
		return NULL;
	HR_TRY(map_stacks());
	sigemptyset(&ours);
	for (size_t i = 0; i < HR_ARRAY_SIZE(crash_signals); i++) {
		sigaction(crash_signals[i], &action, &guard.old_actions[i]);
		sigaddset(&ours, crash_signals[i]);
	}
	action.sa_sigaction = on_interrupt;
	action.sa_flags |= SA_RESTART;
	sigaction(SIGRTMIN, &action, NULL);
	sigaddset(&ours, SIGRTMIN);
	sigprocmask(SIG_UNBLOCK, &ours, NULL);

	guard.process = getpid();
	event._sigev_un._tid = guard.thread = gettid();
	if (timer_create(CLOCK_MONOTONIC, &event, &guard.timer))
		return hr_error_errno(errno, "cannot make a timer for the hooks");
	guard.has_timer = true;
	return NULL;
}

void hr_guard_deinit(void)
{
	if (!guard.area)
		return;
	if (guard.has_timer)
		timer_delete(guard.timer);
	restore_actions();
	sigaltstack(&guard.old_signal_stack, NULL);
	munmap(guard.area, AREA_SIZE);
	guard.area = NULL;
	guard.crashed = NULL;
	guard.has_timer = false;
}

/* A hook may leave out trailing parameters, which the calling convention allows. */
__attribute__((no_sanitize("undefined"))) void
hr_guard_call_bare(const struct hr_guarded_call *call)
{
	((void (*)(uintptr_t, uintptr_t, uintptr_t))call->function)(
		call->arguments[0], call->arguments[1], call->arguments[2]);
}

/* On a stack of its own, a hook that overruns a buffer cannot reach hookrec's frames. */
__attribute__((noinline)) static void call_on_stack(const struct hr_guarded_call *call)
{
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
	uintptr_t function = (uintptr_t)call->function, first = call->arguments[0];
	uintptr_t second = call->arguments[1], third = call->arguments[2];
	uintptr_t top = guard.top = (uintptr_t)guard.area + GAP_SIZE + STACK_SIZE;

	/* The vector registers need no mention: nothing in this file keeps a value in one. */
	__asm__ volatile("mov %%rsp, %%rbx; mov %%rcx, %%rsp; call *%%rax; mov %%rbx, %%rsp"
			 : "+a"(function), "+D"(first), "+S"(second), "+d"(third), "+c"(top)
			 :
			 : "rbx", "r8", "r9", "r10", "r11", "cc", "memory");
#else
	guard.top = (uintptr_t)__builtin_frame_address(0);
	hr_guard_call_bare(call);
#endif
}

enum hr_guard_ending hr_guard_call(struct hr_guarded_call *call)
{
	enum hr_guard_ending ending;

	if (HR_UNLIKELY(!guard.catches_exit))
		guard.catches_exit = !on_exit(on_exit_called, NULL);
	ending = sigsetjmp(guard.escape, 0);
	if (ending == HR_GUARD_RETURNED) {
		guard.call = call;
		call_on_stack(call);
	}
	guard.call = NULL;
	if (HR_UNLIKELY(guard.interrupt_tries)) {
		set_timer(0);
		guard.interrupt_tries = 0;
		/* The timer's signal may have cut a sleep short. */
		if (ending == HR_GUARD_RETURNED)
			ending = HR_GUARD_INTERRUPTED;
	}
	if (HR_UNLIKELY(ending != HR_GUARD_RETURNED))
		recover_allocator();
	return ending;
}

void hr_guard_fail(struct hr_error *error)
{
	if (in_guarded_call()) {
		guard.call->error = error;
		escape(HR_GUARD_FAILED);
	}
}
