// Hopper's warpgroup products, which cuda::ptx does not wrap.
#pragma once

#include "cuda/platform.cuh"

namespace rondo::cuda {

// clang-format off
#define RONDO_SUMS_8(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]), \
                        "+f"(sums[i + 4]), "+f"(sums[i + 5]), "+f"(sums[i + 6]), "+f"(sums[i + 7])
#define RONDO_SUMS_16(i) RONDO_SUMS_8(i), RONDO_SUMS_8(i + 8)
#define RONDO_SUMS_32(i) RONDO_SUMS_16(i), RONDO_SUMS_16(i + 16)
#define RONDO_SUMS_64(i) RONDO_SUMS_32(i), RONDO_SUMS_32(i + 32)
#define RONDO_FIRST_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define RONDO_FIRST_24 RONDO_FIRST_16 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define RONDO_FIRST_32 RONDO_FIRST_24 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define RONDO_FIRST_48 \
    RONDO_FIRST_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define RONDO_FIRST_64 \
    RONDO_FIRST_48 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define RONDO_FIRST_80 \
    RONDO_FIRST_64 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define RONDO_FIRST_96 \
    RONDO_FIRST_80 ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define RONDO_FIRST_112 \
    RONDO_FIRST_96 \
    ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111"
#define RONDO_FIRST_128 \
    RONDO_FIRST_112 \
    ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define RONDO_WGMMA_OF(type, columns, text, ...) \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type " {" text : __VA_ARGS__)
#define RONDO_WGMMA(columns, text, ...)                          \
    if constexpr (2 * count == columns) {                        \
        if constexpr (std::is_same_v<T, __nv_bfloat16>) {        \
            RONDO_WGMMA_OF("bf16", columns, text, __VA_ARGS__);  \
        } else {                                                 \
            RONDO_WGMMA_OF("f16", columns, text, __VA_ARGS__);   \
        }                                                        \
    }

/// Starts sums += a·b for 64 rows and 2·count columns; without `adds`, sums = a·b.
template <class T, bool a_along_k, bool b_along_k, bool adds = true, int count>
__device__ void start_product(float (&sums)[count], uint64_t a, uint64_t b) {
    static_assert(count == 16 || count == 24 || count == 48 || (count % 32 == 0 && count <= 128));
#define RONDO_OPERANDS "l"(a), "l"(b), "n"(a_along_k ? 0 : 1), "n"(b_along_k ? 0 : 1), "n"(adds ? 1 : 0)
    RONDO_WGMMA(32, RONDO_FIRST_16 "}, %16, %17, %20, 1, 1, %18, %19;",
                RONDO_SUMS_16(0) : RONDO_OPERANDS)
    RONDO_WGMMA(48, RONDO_FIRST_24 "}, %24, %25, %28, 1, 1, %26, %27;",
                RONDO_SUMS_16(0), RONDO_SUMS_8(16) : RONDO_OPERANDS)
    RONDO_WGMMA(64, RONDO_FIRST_32 "}, %32, %33, %36, 1, 1, %34, %35;",
                RONDO_SUMS_32(0) : RONDO_OPERANDS)
    RONDO_WGMMA(96, RONDO_FIRST_48 "}, %48, %49, %52, 1, 1, %50, %51;",
                RONDO_SUMS_32(0), RONDO_SUMS_16(32) : RONDO_OPERANDS)
    RONDO_WGMMA(128, RONDO_FIRST_64 "}, %64, %65, %68, 1, 1, %66, %67;",
                RONDO_SUMS_64(0) : RONDO_OPERANDS)
    RONDO_WGMMA(192, RONDO_FIRST_96 "}, %96, %97, %100, 1, 1, %98, %99;",
                RONDO_SUMS_64(0), RONDO_SUMS_32(64) : RONDO_OPERANDS)
    RONDO_WGMMA(256, RONDO_FIRST_128 "}, %128, %129, %132, 1, 1, %130, %131;",
                RONDO_SUMS_64(0), RONDO_SUMS_64(64) : RONDO_OPERANDS)
#undef RONDO_OPERANDS
}

/// The same with a in registers, as mma.sync would take each warp's 16 rows, and b along k.
template <class T, bool adds = true, int count>
__device__ __forceinline__ void start_product(float (&sums)[count], uint4 a, uint64_t b) {
    static_assert(count == 16 || count == 24 || count == 32 || count == 48 || count == 64);
#define RONDO_OPERANDS "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "n"(adds ? 1 : 0)
    RONDO_WGMMA(32, RONDO_FIRST_16 "}, {%16, %17, %18, %19}, %20, %21, 1, 1, 0;",
                RONDO_SUMS_16(0) : RONDO_OPERANDS)
    RONDO_WGMMA(48, RONDO_FIRST_24 "}, {%24, %25, %26, %27}, %28, %29, 1, 1, 0;",
                RONDO_SUMS_16(0), RONDO_SUMS_8(16) : RONDO_OPERANDS)
    RONDO_WGMMA(64, RONDO_FIRST_32 "}, {%32, %33, %34, %35}, %36, %37, 1, 1, 0;",
                RONDO_SUMS_32(0) : RONDO_OPERANDS)
    RONDO_WGMMA(96, RONDO_FIRST_48 "}, {%48, %49, %50, %51}, %52, %53, 1, 1, 0;",
                RONDO_SUMS_32(0), RONDO_SUMS_16(32) : RONDO_OPERANDS)
    RONDO_WGMMA(128, RONDO_FIRST_64 "}, {%64, %65, %66, %67}, %68, %69, 1, 1, 0;",
                RONDO_SUMS_64(0) : RONDO_OPERANDS)
#undef RONDO_OPERANDS
}

/// The same in TF32, for 8 depths.
template <bool adds = true, int count>
__device__ __forceinline__ void start_tf32_product(float (&sums)[count], uint4 a, uint64_t b) {
    static_assert(count == 16 || count == 48 || (count % 32 == 0 && count <= 128));
#define RONDO_TF32(columns, text, ...)                                                                   \
    if constexpr (2 * count == columns)                                                                  \
        asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k8.f32.tf32.tf32 {" text ", 1, 1;"    \
                     : __VA_ARGS__ : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b), "n"(adds ? 1 : 0));
    RONDO_TF32(32, RONDO_FIRST_16 "}, {%16, %17, %18, %19}, %20, %21", RONDO_SUMS_16(0))
    RONDO_TF32(64, RONDO_FIRST_32 "}, {%32, %33, %34, %35}, %36, %37", RONDO_SUMS_32(0))
    RONDO_TF32(96, RONDO_FIRST_48 "}, {%48, %49, %50, %51}, %52, %53", RONDO_SUMS_32(0), RONDO_SUMS_16(32))
    RONDO_TF32(128, RONDO_FIRST_64 "}, {%64, %65, %66, %67}, %68, %69", RONDO_SUMS_64(0))
    RONDO_TF32(192, RONDO_FIRST_96 "}, {%96, %97, %98, %99}, %100, %101", RONDO_SUMS_64(0), RONDO_SUMS_32(64))
    RONDO_TF32(256, RONDO_FIRST_128 "}, {%128, %129, %130, %131}, %132, %133",
               RONDO_SUMS_64(0), RONDO_SUMS_64(64))
#undef RONDO_TF32
}
// clang-format on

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
