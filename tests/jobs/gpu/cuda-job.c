/* A StarPU job for cuda-stand-in.c with one chosen illness. Its kernels sleep, so it needs no cores.
 *
 * usage: cuda-job MODE[_cured]
 *
 * With _cured it does the same work and follows the usual advice. scripts/record-gpu-jobs has each mode's
 * settings, which for spoiled_model and misplaced are the whole cure. The job prints how long it took, and
 * how long each device's kernels really ran.
 */
#include <starpu.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MS = 1000, MIB = 1 << 20, SLOWER = 20 };

static bool cured;
static int kernel_time = 10 * MS, slow_device = -1;
static struct device {
	atomic_long kernels, microseconds;
} devices[STARPU_MAXCUDADEVS];

static void kernel(void *argument)
{
	struct device *device = argument;
	double start = starpu_timing_now();
	usleep(device - devices == slow_device ? SLOWER * kernel_time : kernel_time);
	device->microseconds += (long)(starpu_timing_now() - start);
	device->kernels++;
}

static void launch(void *buffers[], void *arg)
{
	cudaLaunchHostFunc(starpu_cuda_get_local_stream(), kernel, &devices[starpu_worker_get_devid(starpu_worker_get_id())]);
}

static void compute(void *buffers[], void *arg)
{
	usleep(SLOWER * kernel_time);
}

#define ON_DEVICE .cuda_funcs = {launch}, .cuda_flags = {STARPU_CUDA_ASYNC}, .nbuffers = STARPU_VARIABLE_NBUFFERS
static struct starpu_perfmodel gemm_model = {.type = STARPU_HISTORY_BASED, .symbol = "gemm"};
static struct starpu_perfmodel update_model = {.type = STARPU_HISTORY_BASED, .symbol = "update"};
static struct starpu_codelet work = {ON_DEVICE, .name = "work"};
static struct starpu_codelet gemm = {ON_DEVICE, .name = "gemm", .model = &gemm_model};
static struct starpu_codelet update = {ON_DEVICE, .cpu_funcs = {compute}, .name = "update", .model = &update_model};

static void submit(struct starpu_codelet *codelet, int tasks)
{
	while (tasks--)
		starpu_task_insert(codelet, 0);
}

/* Lets StarPU measure its buses before the run that is recorded. */
static void nothing(void)
{
}

static void streams_one(void)
{
	starpu_data_handle_t chain;
	kernel_time = 20 * MS;
	starpu_void_data_register(&chain);
	for (int i = 0; i < 75; i++)
		starpu_task_insert(&work, STARPU_RW, chain, 0);
	starpu_data_unregister_submit(chain);
}

static void streams_all(void)
{
	kernel_time = 20 * MS;
	submit(&work, 300);
}

static void streams_submit(void)
{
	kernel_time = 20 * MS;
	for (int i = 0; i < 50; i++) {
		submit(&work, 4);
		if (!cured)
			usleep(40 * MS);
	}
}

static void unpinned(void)
{
	enum { INPUTS = 100, BYTES = 32 * MIB };
	void *inputs[INPUTS];
	for (int i = 0; i < INPUTS; i++) {
		starpu_data_handle_t input;
		if (cured ? starpu_malloc(&inputs[i], BYTES) : !(inputs[i] = malloc(BYTES)))
			abort();
		starpu_vector_data_register(&input, STARPU_MAIN_RAM, (uintptr_t)inputs[i], BYTES, 1);
		starpu_task_insert(&work, STARPU_R, input, 0);
		starpu_data_unregister_submit(input);
	}
	starpu_task_wait_for_all();
	for (int i = 0; i < INPUTS; i++)
		if (cured)
			starpu_free_noflag(inputs[i], BYTES);
		else
			free(inputs[i]);
}

static void allocation(void)
{
	enum { TASKS = 100, EACH = 4, GROWTH = 4096 };
	for (int task = 0; task < TASKS; task++) {
		struct starpu_data_descr temporaries[EACH];
		for (int i = 0; i < EACH; i++) {
			/* StarPU cuts buffers of up to 4 MiB out of larger ones, without cudaMalloc. */
			size_t bytes = 8 * MIB + GROWTH * (cured ? TASKS * EACH : task * EACH + i);
			starpu_vector_data_register(&temporaries[i].handle, -1, 0, bytes, 1);
			temporaries[i].mode = STARPU_W;
		}
		starpu_task_insert(&work, STARPU_DATA_MODE_ARRAY, temporaries, EACH, 0);
		for (int i = 0; i < EACH; i++)
			starpu_data_unregister_submit(temporaries[i].handle);
	}
}

/* A calibration during which the second device is slow. StarPU would discard one slow measurement alone. */
static void spike(void)
{
	slow_device = 1;
	submit(&gemm, 30);
}

static void spoiled_model(void)
{
	submit(&gemm, 200);
}

/* The device does a whole round sooner than a CPU does one task of it, and each round needs the last. */
static void misplaced(void)
{
	starpu_data_handle_t state;
	starpu_void_data_register(&state);
	for (int round = 0; round < 9; round++) {
		for (int i = 0; i < 10; i++)
			starpu_task_insert(&update, STARPU_R, state, 0);
		starpu_task_insert(&work, STARPU_RW, state, 0);
	}
	starpu_data_unregister_submit(state);
}

/* No task can run on the device. The cure gives them a CUDA implementation and a performance model. */
static void cpu_only(void)
{
	static struct starpu_codelet on_cpu = {.cpu_funcs = {compute}, .name = "update"};
	for (int round = 0; round < 4; round++) {
		submit(cured ? &update : &on_cpu, 12);
		starpu_task_wait_for_all();
	}
}

#define MODE(name) {#name, name}
static const struct {
	const char *name;
	void (*run)(void);
} modes[] = {MODE(nothing), MODE(streams_one), MODE(streams_all), MODE(streams_submit), MODE(unpinned),
	     MODE(allocation), MODE(spike), MODE(spoiled_model), MODE(misplaced), MODE(cpu_only)};

static int run(void (*mode)(void))
{
	if (starpu_init(NULL))
		return 1;
	double start = starpu_timing_now();
	mode();
	starpu_task_wait_for_all();
	printf("%.3f s", (starpu_timing_now() - start) / 1e6);
	for (int i = 0; i < STARPU_MAXCUDADEVS; i++)
		if (devices[i].kernels)
			printf("; device %d: %ld kernels, %.3f s", i, (long)devices[i].kernels, devices[i].microseconds / 1e6);
	printf("\n");
	starpu_shutdown();
	return 0;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < sizeof(modes) / sizeof(*modes); i++) {
		size_t length = strlen(modes[i].name);
		if (strncmp(argv[1], modes[i].name, length))
			continue;
		cured = !strcmp(argv[1] + length, "_cured");
		if (cured || !argv[1][length])
			return run(modes[i].run);
	}
	fprintf(stderr, "usage: cuda-job MODE[_cured]\n");
	return 2;
}
