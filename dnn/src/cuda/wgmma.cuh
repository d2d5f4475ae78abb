// Hopper's warpgroup products, which cuda::ptx does not wrap.
#pragma once

#include "cuda/platform.cuh"

namespace rondo::cuda {

// clang-format off
#define RONDO_SUMS_8(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]), \
                        "+f"(sums[i + 4]), "+f"(sums[i + 5]), "+f"(sums[i + 6]), "+f"(sums[i + 7])
#define RONDO_SUMS_32(i) RONDO_SUMS_8(i), RONDO_SUMS_8(i + 8), RONDO_SUMS_8(i + 16), RONDO_SUMS_8(i + 24)
#define RONDO_FIRST_32 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define RONDO_NEXT_32 \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define RONDO_OPERANDS "l"(a), "l"(b), "n"(a_along_k ? 0 : 1), "n"(b_along_k ? 0 : 1), "n"(adds ? 1 : 0)
#define RONDO_WGMMA(type)                                                                          \
    if constexpr (count == 32) {                                                                   \
        asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type                   \
                     " {" RONDO_FIRST_32 "}, %32, %33, %36, 1, 1, %34, %35;"                       \
                     : RONDO_SUMS_32(0) : RONDO_OPERANDS);                                         \
    } else {                                                                                       \
        asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type                  \
                     " {" RONDO_FIRST_32 ", " RONDO_NEXT_32 "}, %64, %65, %68, 1, 1, %66, %67;"    \
                     : RONDO_SUMS_32(0), RONDO_SUMS_32(32) : RONDO_OPERANDS);                      \
    }
// clang-format on

/// Starts sums += a·b for 64 rows and 2·count columns; without `adds`, sums = a·b.
template <class T, bool a_along_k, bool b_along_k, bool adds = true, int count>
__device__ void start_product(float (&sums)[count], uint64_t a, uint64_t b) {
    if constexpr (std::is_same_v<T, __half>) {
        RONDO_WGMMA("f16")
    } else {
        RONDO_WGMMA("bf16")
    }
}

__device__ inline void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void close_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits until at most `pending` closed sets of products are running.
template <int pending>
__device__ void wait_for_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

/// Keeps the compiler from moving any use of the sums across this point, since products write them late.
template <int count>
__device__ void pin(float (&sums)[count]) {
#pragma unroll
    for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

}  // namespace rondo::cuda
