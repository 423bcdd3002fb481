#include "base/contain.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

#define TICK_SIGNAL SIGVTALRM

enum {
	TICK_NS = 10 * 1000 * 1000,
	TICK_LIMIT = 50,
	/* For a call that never comes out of libc, as it seems where that is linked statically. */
	LAST_TICK = 500,
};

struct hr_contained {
	sigjmp_buf landing;
	volatile sig_atomic_t ticks;
};

static const int signals[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, TICK_SIGNAL };
static struct sigaction displaced[NSIG];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int users;
static uintptr_t allocator_start, allocator_size;
static _Thread_local struct hr_contained *volatile current;

static int find_allocator(struct dl_phdr_info *object, size_t size HR_UNUSED,
			  void *unused HR_UNUSED)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && (uintptr_t)malloc - start < segment->p_memsz) {
			allocator_start = start;
			allocator_size = segment->p_memsz;
			return 1;
		}
	}
	return 0;
}

static bool may_hold_allocator_lock(const ucontext_t *context HR_UNUSED)
{
#if defined(__x86_64__)
	return context->uc_mcontext.gregs[REG_RIP] - allocator_start < allocator_size;
#elif defined(__aarch64__)
	return context->uc_mcontext.pc - allocator_start < allocator_size;
#else
	return false;
#endif
}

static _Noreturn void abandon(const ucontext_t *context)
{
	pthread_sigmask(SIG_SETMASK, &context->uc_sigmask, NULL);
	siglongjmp(current->landing, 1);
}

static void pass_on(int number, siginfo_t *info, void *context)
{
	const struct sigaction *earlier = &displaced[number];

	if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
		/* A faulting instruction runs again; any other signal has to be repeated. */
		if (info->si_code > 0 || earlier->sa_handler == SIG_DFL)
			signal(number, SIG_DFL);
		if (info->si_code <= 0 && earlier->sa_handler == SIG_DFL)
			raise(number);
	} else if (earlier->sa_flags & SA_SIGINFO) {
		earlier->sa_sigaction(number, info, context);
	} else {
		earlier->sa_handler(number);
	}
}

static void on_tick(const ucontext_t *context)
{
	if (current &&
	    ++current->ticks >= (may_hold_allocator_lock(context) ? LAST_TICK : TICK_LIMIT))
		abandon(context);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	if (number == TICK_SIGNAL && info->si_code == SI_TIMER)
		on_tick(context);
	else if (number != TICK_SIGNAL && current &&
		 (info->si_code > 0 || info->si_pid == getpid()))
		abandon(context);
	else
		pass_on(number, info, context);
}

void hr_contain_acquire(void)
{
	/* An earlier handler may need its own stack, to report that the usual one overflowed. */
	const struct sigaction action = { .sa_sigaction = on_signal,
					  .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART };

	pthread_mutex_lock(&lock);
	if (!allocator_size)
		dl_iterate_phdr(find_allocator, NULL);
	if (!users++)
		HR_ARRAY_FOR_EACH(number, signals)
			sigaction(*number, &action, &displaced[*number]);
	pthread_mutex_unlock(&lock);
}

static void restore(int number)
{
	struct sigaction now;

	if (!sigaction(number, NULL, &now) && now.sa_sigaction == on_signal)
		sigaction(number, &displaced[number], NULL);
}

void hr_contain_release(void)
{
	pthread_mutex_lock(&lock);
	if (!--users)
		HR_ARRAY_FOR_EACH(number, signals)
			restore(*number);
	pthread_mutex_unlock(&lock);
}

bool hr_contain_call(void (*function)(void *context), void *context)
{
	struct hr_contained call, *outer = current;

	call.ticks = 0;
	if (sigsetjmp(call.landing, 0)) {
		current = outer;
		return false;
	}
	current = &call;
	function(context);
	current = outer;
	return true;
}

struct hr_contained *hr_contain_suspend(void)
{
	return HR_TAKE(current);
}

void hr_contain_resume(struct hr_contained *const *suspended)
{
	current = *suspended;
}

struct hr_error *hr_watchdog_start(struct hr_watchdog *watchdog)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL };
	sigset_t tick;

	hr_contain_acquire();
	sigemptyset(&tick);
	sigaddset(&tick, TICK_SIGNAL);
	pthread_sigmask(SIG_UNBLOCK, &tick, NULL);
	event._sigev_un._tid = gettid();
	watchdog->is_running = !timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &watchdog->timer);
	if (!watchdog->is_running)
		return hr_error_errno(errno, "cannot make a timer (see ulimit -i)");
	timer_settime(watchdog->timer, 0, &(struct itimerspec){ { 0, TICK_NS }, { 0, TICK_NS } },
		      NULL);
	return NULL;
}

void hr_watchdog_stop(const struct hr_watchdog *watchdog)
{
	if (watchdog->is_running)
		timer_delete(watchdog->timer);
	hr_contain_release();
}
