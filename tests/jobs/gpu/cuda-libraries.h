/* As much of cuBLAS, cuSPARSE and cuSOLVER as StarPU needs to compile. No job here calls them,
 * and their real headers come only with hundreds of megabytes of libraries. */
#ifndef CUDA_LIBRARIES_H
#define CUDA_LIBRARIES_H

typedef void *cublasHandle_t, *cusparseHandle_t, *cusolverDnHandle_t, *cusolverSpHandle_t, *cusolverRfHandle_t;
typedef int cusolverStatus_t;
typedef enum {
	CUBLAS_STATUS_SUCCESS,
	CUBLAS_STATUS_NOT_INITIALIZED,
	CUBLAS_STATUS_ALLOC_FAILED,
	CUBLAS_STATUS_INVALID_VALUE,
	CUBLAS_STATUS_ARCH_MISMATCH,
	CUBLAS_STATUS_EXECUTION_FAILED,
	CUBLAS_STATUS_INTERNAL_ERROR,
} cublasStatus_t;

static inline cublasStatus_t no_cublas(void)
{
	return CUBLAS_STATUS_NOT_INITIALIZED;
}

#define cublasInit() no_cublas()
#define cublasShutdown() no_cublas()
#define cublasCreate(handle) no_cublas()
#define cublasDestroy(handle) no_cublas()
#define cublasSetStream(handle, stream) no_cublas()
#define cublasSetKernelStream(stream) no_cublas()

#endif
