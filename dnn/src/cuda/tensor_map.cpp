#include "cuda/tensor_map.h"

#include <cudaTypedefs.h>

#include "common/fail.h"
#include "cuda/context.h"

namespace rondo::cuda {
namespace {

/// Found at run time, so that the library loads without a driver.
PFN_cuTensorMapEncodeTiled_v12000 map_encoder() {
    static void* const function = [] {
        void* found = nullptr;
        check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault),
              "looking for cuTensorMapEncodeTiled");
        return found;
    }();
    return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
}

}  // namespace

CUtensorMap make_tensor_map(void* data, size_t element_bytes, std::span<const cuuint64_t> extents,
                            const cuuint64_t* byte_strides, cuuint32_t box_rows, bool rounds_to_tf32) {
    constexpr size_t kRowBytes = 128;
    const cuuint32_t box[] = {static_cast<cuuint32_t>(kRowBytes / element_bytes), box_rows, 1, 1, 1};
    const cuuint32_t steps[] = {1, 1, 1, 1, 1};
    const auto wide = rounds_to_tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT32;
    CUtensorMap map{};
    const CUresult status = map_encoder()(
        &map, element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : wide, extents.size(), data,
        extents.data(), byte_strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (status != CUDA_SUCCESS)
        fail("CUDA failed while describing a matrix: error {}", static_cast<int>(status));
    return map;
}

}  // namespace rondo::cuda
