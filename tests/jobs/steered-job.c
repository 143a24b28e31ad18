/* A StarPU job that does as its arguments say, one after the other.
 *
 * usage: steered-job STEP...
 *
 *   init, shutdown   start and stop StarPU
 *   work=N           run N tasks named "work", and wait for them
 *   compute=N        the same with tasks that compute for 1 ms; print the seconds that it took
 *   await=FILE       print "awaiting FILE" and its pid, and wait until that file exists
 *   block=FILE       the same in a task, which is named after the file
 *   trickle=FILE     run a task every 10 ms until that file exists
 *   iterate=N        run N iterations, each of one task that sleeps for 50 ms
 *   crunch=FILE      run one task that computes until that file exists
 *   abort            run a task on each worker; they all abort at the same moment
 *   segv             run a task named "bad" that writes to address 0, beside a task named "nap"
 *   selflock         run a task that locks a mutex twice
 *   exit=N           exit with that status
 *   deadlock         wait for a task that waits for a tag which nothing carries
 *   manual           before init: do not start tracing by itself, as Chameleon
 *   start, stop      start and stop tracing
 *   child-aborts     fork a child that aborts at once, and wait for it
 *   fork             leave a child that only waits for its parent's end
 *   hide             forbid others to read its memory
 *   survive-sigint   go on after SIGINT, as Python does
 */
#include <pthread.h>
#include <signal.h>
#include <starpu.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void work(void *buffers[], void *arg) {}
static void go_on(int signal) {}

static double seconds(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* By its thread's own clock, so that a task takes longer when it has to share its core. */
static void compute(void *buffers[], void *arg)
{
	double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 1e-3;
	while (seconds(CLOCK_THREAD_CPUTIME_ID) < end)
		;
}

static void await(const char *file, long microseconds)
{
	printf("awaiting %s %d\n", file, getpid());
	fflush(stdout);
	while (access(file, F_OK))
		usleep(microseconds);
}

/* If it looked more often, it could be taken for a task that works. */
static void block(void *buffers[], void *file) { await(file, 100000); }
static void nap(void *buffers[], void *arg) { usleep(50000); }

static void crunch(void *buffers[], void *file)
{
	while (access(file, F_OK))
		for (volatile int i = 0; i < 1000000; i++)
			;
}

static void abort_together(void *buffers[], void *arg)
{
	static _Atomic unsigned arrived;
	for (arrived++; arrived < starpu_worker_get_count();)
		;
	abort();
}

static void write_to_nowhere(void *buffers[], void *arg)
{
	usleep(100000);
	*(volatile int *)arg = 1; /* the faulting line */
}

static void lock_twice(void *buffers[], void *arg)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&mutex);
	pthread_mutex_lock(&mutex); /* the hanging line */
	exit(4);
}

static void long_nap(void *buffers[], void *arg) { sleep(60); }

static struct starpu_codelet bad_codelet = {.cpu_funcs = {write_to_nowhere}, .name = "bad"};
static struct starpu_codelet lock_codelet = {.cpu_funcs = {lock_twice}, .name = "lock"};
static struct starpu_codelet long_nap_codelet = {.cpu_funcs = {long_nap}, .name = "nap"};
static struct starpu_codelet crunch_codelet = {.cpu_funcs = {crunch}, .name = "crunch"};
static struct starpu_codelet abort_codelet = {.cpu_funcs = {abort_together}, .name = "abort"};
static struct starpu_codelet block_codelet = {.cpu_funcs = {block}};
static struct starpu_codelet nap_codelet = {.cpu_funcs = {nap}, .name = "nap"};
static struct starpu_codelet work_codelet = {.cpu_funcs = {work}, .name = "work"};
static struct starpu_codelet compute_codelet = {.cpu_funcs = {compute}, .name = "compute"};

static void run_tasks(struct starpu_codelet *codelet, long count)
{
	while (count--)
		starpu_task_insert(codelet, 0);
	starpu_task_wait_for_all();
}

/* Also called through ctypes. */
void step(const char *word)
{
	if (!strcmp(word, "init")) {
		if (starpu_init(NULL))
			exit(2);
	} else if (!strcmp(word, "shutdown")) {
		starpu_shutdown();
	} else if (!strncmp(word, "work=", 5)) {
		run_tasks(&work_codelet, atol(word + 5));
	} else if (!strncmp(word, "compute=", 8)) {
		double start = seconds(CLOCK_MONOTONIC);
		run_tasks(&compute_codelet, atol(word + 8));
		printf("%f\n", seconds(CLOCK_MONOTONIC) - start);
	} else if (!strncmp(word, "await=", 6)) {
		await(word + 6, 10000);
	} else if (!strncmp(word, "block=", 6)) {
		starpu_task_insert(&block_codelet, STARPU_CL_ARGS_NFREE, word + 6, strlen(word + 6) + 1,
				   STARPU_NAME, word + 6, 0);
		starpu_task_wait_for_all();
	} else if (!strncmp(word, "trickle=", 8)) {
		for (; access(word + 8, F_OK); usleep(10000))
			run_tasks(&work_codelet, 1);
	} else if (!strncmp(word, "iterate=", 8)) {
		for (long i = 0; i < atol(word + 8); i++) {
			starpu_iteration_push(i);
			run_tasks(&nap_codelet, 1);
			starpu_iteration_pop();
		}
	} else if (!strncmp(word, "crunch=", 7)) {
		starpu_task_insert(&crunch_codelet, STARPU_CL_ARGS_NFREE, word + 7, strlen(word + 7) + 1, 0);
		starpu_task_wait_for_all();
	} else if (!strcmp(word, "abort")) {
		run_tasks(&abort_codelet, starpu_worker_get_count());
	} else if (!strcmp(word, "segv")) {
		starpu_task_insert(&bad_codelet, STARPU_EXECUTE_ON_WORKER, 0, 0);
		usleep(20000);
		starpu_task_insert(&long_nap_codelet, STARPU_EXECUTE_ON_WORKER, 1, 0);
		starpu_task_wait_for_all();
	} else if (!strcmp(word, "selflock")) {
		run_tasks(&lock_codelet, 1);
	} else if (!strncmp(word, "exit=", 5)) {
		exit(atoi(word + 5));
	} else if (!strcmp(word, "deadlock")) {
		starpu_tag_declare_deps(1, 1, (starpu_tag_t)2);
		starpu_task_insert(&work_codelet, STARPU_TAG, (starpu_tag_t)1, 0);
		starpu_task_wait_for_all();
	} else if (!strcmp(word, "manual")) {
		starpu_fxt_autostart_profiling(0);
	} else if (!strcmp(word, "start")) {
		starpu_fxt_start_profiling();
	} else if (!strcmp(word, "stop")) {
		starpu_fxt_stop_profiling();
	} else if (!strcmp(word, "child-aborts")) {
		if (!fork())
			abort();
		wait(NULL);
	} else if (!strcmp(word, "fork")) {
		if (!fork()) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			for (;;)
				pause();
		}
	} else if (!strcmp(word, "hide")) {
		prctl(PR_SET_DUMPABLE, 0);
	} else if (!strcmp(word, "survive-sigint")) {
		signal(SIGINT, go_on);
	} else {
		exit(2);
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		step(argv[i]);
	return 0;
}
