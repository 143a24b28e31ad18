/* A CUDA runtime without a GPU, on which StarPU's real CUDA driver runs and writes its real records.
 *
 * Each stream is a thread, device memory is host memory, and a kernel is a host function that sleeps
 * (cudaLaunchHostFunc). STAND_IN_DEVICES gives the number of devices, one by default. As with the real runtime:
 *
 *   - a copy takes time by its size, and twice as long if the host's side is not pinned;
 *   - cudaMemcpyAsync returns at once only if the host's side is pinned;
 *   - cudaMalloc and cudaFree are slow, and cudaFree first waits for the device's work.
 *
 * Unlike it, copies move no bytes, so that large data cost neither cores nor memory, and streams never slow one
 * another down. What StarPU links to and the jobs do not need is refused.
 */
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { BYTES_PER_MICROSECOND = 4000, MALLOC_MICROSECONDS = 5000, FREE_MICROSECONDS = 1000 };
static const size_t DEVICE_BYTES = (size_t)16 << 30;

struct operation {
	cudaHostFn_t function;
	void *argument;
	struct operation *next;
};

/* Streams last as long as the process, since events refer to them. */
struct CUstream_st {
	int device;
	unsigned long queued, done;
	struct operation *first, **last;
	pthread_cond_t changed;
	struct CUstream_st *next;
};

/* An event has happened once its stream has done so many operations. */
struct CUevent_st {
	cudaStream_t stream;
	unsigned long position;
};

struct region {
	char *start;
	size_t size;
	int device;
	struct region *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cudaStream_t streams;
static struct region *pinned, *allocated;
static __thread int current_device;

static void *checked(void *memory)
{
	if (!memory)
		abort();
	return memory;
}

/* Devices */

cudaError_t cudaGetDeviceCount(int *count)
{
	const char *devices = getenv("STAND_IN_DEVICES");
	*count = devices ? atoi(devices) : 1;
	return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
	*properties = (struct cudaDeviceProp){.name = "Stand-in", .totalGlobalMem = DEVICE_BYTES, .major = 8,
					      .concurrentKernels = 1, .asyncEngineCount = 2, .unifiedAddressing = 1,
					      .pciBusID = device + 1};
	return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
	current_device = device;
	return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
	*can = 1;
	return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) { return cudaSuccess; }
cudaError_t cudaSetDeviceFlags(unsigned flags) { return cudaSuccess; }
cudaError_t cudaDeviceReset(void) { return cudaSuccess; }
cudaError_t cudaThreadExit(void) { return cudaSuccess; }
cudaError_t cudaGetLastError(void) { return cudaSuccess; }
const char *cudaGetErrorString(cudaError_t error) { return "refused by the stand-in runtime"; }

/* Streams and events */

static void *serve(void *argument)
{
	cudaStream_t stream = argument;
	pthread_mutex_lock(&lock);
	for (;;) {
		while (!stream->first)
			pthread_cond_wait(&stream->changed, &lock);
		struct operation *operation = stream->first;
		if (!(stream->first = operation->next))
			stream->last = &stream->first;
		pthread_mutex_unlock(&lock);
		operation->function(operation->argument);
		free(operation);
		pthread_mutex_lock(&lock);
		stream->done++;
		pthread_cond_broadcast(&stream->changed);
	}
	return NULL;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *created, unsigned flags)
{
	cudaStream_t stream = *created = checked(calloc(1, sizeof(*stream)));
	pthread_t thread;
	stream->device = current_device;
	stream->last = &stream->first;
	pthread_cond_init(&stream->changed, NULL);
	pthread_mutex_lock(&lock);
	stream->next = streams;
	streams = stream;
	pthread_mutex_unlock(&lock);
	return pthread_create(&thread, NULL, serve, stream) ? cudaErrorOperatingSystem : cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
	struct operation *operation = checked(malloc(sizeof(*operation)));
	*operation = (struct operation){function, argument, NULL};
	pthread_mutex_lock(&lock);
	*stream->last = operation;
	stream->last = &operation->next;
	stream->queued++;
	pthread_cond_broadcast(&stream->changed);
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
	*event = checked(calloc(1, sizeof(**event)));
	return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
	free(event);
	return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
	pthread_mutex_lock(&lock);
	*event = (struct CUevent_st){stream, stream->queued};
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

static bool has_happened(cudaEvent_t event)
{
	return !event->stream || event->stream->done >= event->position;
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
	pthread_mutex_lock(&lock);
	bool happened = has_happened(event);
	pthread_mutex_unlock(&lock);
	/* StarPU polls without pause, and would take a core from the streams' threads. */
	if (!happened)
		usleep(1);
	return happened ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
	pthread_mutex_lock(&lock);
	while (!has_happened(event))
		pthread_cond_wait(&event->stream->changed, &lock);
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
	struct CUevent_st end;
	cudaEventRecord(&end, stream);
	return cudaEventQuery(&end);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
	struct CUevent_st end;
	cudaEventRecord(&end, stream);
	return cudaEventSynchronize(&end);
}

cudaError_t cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaDeviceSynchronize(void)
{
	pthread_mutex_lock(&lock);
	cudaStream_t stream = streams;
	pthread_mutex_unlock(&lock);
	for (; stream; stream = stream->next)
		if (stream->device == current_device)
			cudaStreamSynchronize(stream);
	return cudaSuccess;
}

/* Memory */

static void remember(struct region **regions, void *start, size_t size)
{
	struct region *region = checked(malloc(sizeof(*region)));
	pthread_mutex_lock(&lock);
	*region = (struct region){start, size, current_device, *regions};
	*regions = region;
	pthread_mutex_unlock(&lock);
}

static cudaError_t forget(struct region **regions, void *start)
{
	pthread_mutex_lock(&lock);
	while (*regions && (*regions)->start != start)
		regions = &(*regions)->next;
	struct region *region = *regions;
	cudaError_t status = region ? cudaSuccess : cudaErrorInvalidValue;
	if (region)
		*regions = region->next;
	pthread_mutex_unlock(&lock);
	free(region);
	return status;
}

static bool is_pinned(const char *address)
{
	pthread_mutex_lock(&lock);
	struct region *region = pinned;
	while (region && (address < region->start || address >= region->start + region->size))
		region = region->next;
	pthread_mutex_unlock(&lock);
	return region;
}

cudaError_t cudaHostRegister(void *memory, size_t size, unsigned flags)
{
	remember(&pinned, memory, size);
	return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *memory) { return forget(&pinned, memory); }

cudaError_t cudaHostAlloc(void **memory, size_t size, unsigned flags)
{
	return cudaHostRegister(*memory = checked(malloc(size)), size, flags);
}

cudaError_t cudaFreeHost(void *memory)
{
	cudaError_t status = cudaHostUnregister(memory);
	if (status == cudaSuccess)
		free(memory);
	return status;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
	*available = *total = DEVICE_BYTES;
	pthread_mutex_lock(&lock);
	for (struct region *region = allocated; region; region = region->next)
		if (region->device == current_device)
			*available -= region->size;
	pthread_mutex_unlock(&lock);
	return cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t size)
{
	size_t available, total;
	cudaMemGetInfo(&available, &total);
	if (size > available)
		return cudaErrorMemoryAllocation;
	usleep(MALLOC_MICROSECONDS);
	remember(&allocated, *memory = checked(malloc(size)), size);
	return cudaSuccess;
}

cudaError_t cudaFree(void *memory)
{
	if (!memory)
		return cudaSuccess;
	cudaDeviceSynchronize();
	usleep(FREE_MICROSECONDS);
	cudaError_t status = forget(&allocated, memory);
	if (status == cudaSuccess)
		free(memory);
	return status;
}

cudaError_t cudaMemset(void *memory, int value, size_t size) { return cudaSuccess; }

/* Copies */

static bool is_pageable(void *to, const void *from, enum cudaMemcpyKind kind)
{
	return kind != cudaMemcpyDeviceToDevice && !is_pinned(kind == cudaMemcpyHostToDevice ? from : to);
}

static uintptr_t copy_microseconds(size_t size, bool pageable)
{
	return size / BYTES_PER_MICROSECOND * (pageable ? 2 : 1);
}

static void run_copy(void *microseconds)
{
	usleep((uintptr_t)microseconds);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
	usleep(copy_microseconds(size, is_pageable(to, from, kind)));
	return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream)
{
	bool pageable = is_pageable(to, from, kind);
	cudaLaunchHostFunc(stream, run_copy, (void *)copy_microseconds(size, pageable));
	return pageable ? cudaStreamSynchronize(stream) : cudaSuccess;
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size)
{
	return cudaMemcpy(to, from, size, cudaMemcpyDeviceToDevice);
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t size,
				cudaStream_t stream)
{
	return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
}

#define REFUSED(name, ...) cudaError_t name(__VA_ARGS__) { return cudaErrorNotSupported; }
REFUSED(cudaMallocManaged, void **memory, size_t size, unsigned flags)
REFUSED(cudaMallocPitch, void **memory, size_t *pitch, size_t width, size_t height)
REFUSED(cudaHostGetDevicePointer, void **on_device, void *on_host, unsigned flags)
REFUSED(cudaPointerGetAttributes, struct cudaPointerAttributes *attributes, const void *memory)
REFUSED(cudaMemcpy2D, void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
	enum cudaMemcpyKind kind)
REFUSED(cudaMemcpy2DAsync, void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
	enum cudaMemcpyKind kind, cudaStream_t stream)
REFUSED(cudaMemcpy3D, const struct cudaMemcpy3DParms *copy)
REFUSED(cudaMemcpy3DAsync, const struct cudaMemcpy3DParms *copy, cudaStream_t stream)
REFUSED(cudaMemcpy3DPeer, const struct cudaMemcpy3DPeerParms *copy)
REFUSED(cudaMemcpy3DPeerAsync, const struct cudaMemcpy3DPeerParms *copy, cudaStream_t stream)
