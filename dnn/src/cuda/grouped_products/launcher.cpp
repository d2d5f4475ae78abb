#include "cuda/grouped_products/launcher.h"

#include <algorithm>

#include "cuda/matmul_traits.h"
#include "cuda/tensor_map.h"

namespace rondo::cuda::grouped {
namespace {

int slabs_of(const Matmul& product) {
    return static_cast<int>(ceil_div(product.k, box_size(format_of(product))));
}

Target target_of(const Outlet& outlet) {
    constexpr int kQuad = 4;
    const auto takes_quads = [](const View& view) { return !view || view.rows_aligned_to(kQuad); };
    return {outlet.destination,
            outlet.addend,
            Divisor(static_cast<int>(std::max<int64_t>(outlet.step_rows, 1))),
            static_cast<int>(outlet.rows),
            static_cast<int>(outlet.columns),
            outlet.columns % kQuad == 0 && takes_quads(outlet.destination) && takes_quads(outlet.addend)};
}

CUtensorMap map_of(const Matmul& product, const View& matrix, bool along_depth, int64_t lines,
                   int tile_lines) {
    const Format format = format_of(product);
    const cuuint64_t extents[] = {static_cast<cuuint64_t>(along_depth ? product.k : lines),
                                  static_cast<cuuint64_t>(along_depth ? lines : product.k)};
    const cuuint64_t pitch_bytes = matrix.row_stride * element_bytes(format);
    return make_tensor_map(matrix.data, element_bytes(format), extents, &pitch_bytes,
                           along_depth ? tile_lines : box_size(format), format == Format::TF32);
}

}  // namespace

Size size_of(const GroupedProduct& grouped) {
    const Matmul& product = grouped.product;
    return {static_cast<int>(product.m), static_cast<int>(product.n), slabs_of(product) * terms_of(grouped)};
}

void Launcher::add(const GroupedProduct& grouped, const Division& division) {
    const Matmul& given = grouped.product;
    const auto m = static_cast<int>(given.m), n = static_cast<int>(given.n);
    const int column_tiles = ceil_div(n, division.width), tiles = ceil_div(m, kTileRows) * column_tiles;
    std::byte* const partials = m_free;
    if (m_free != nullptr) m_free += partial_bytes(m, n, division.shares);
    const Product product{.m = m,
                          .n = n,
                          .a_along_depth = !given.transpose_a,
                          .b_along_depth = given.transpose_b,
                          .width = division.width,
                          .column_tiles = column_tiles,
                          .tiles = tiles,
                          .items = tiles * division.shares,
                          .blocks = division.blocks,
                          .first_term = m_terms,
                          .term_slabs = slabs_of(given),
                          .slabs = size_of(grouped).slabs,
                          .share_slabs = division.share_slabs,
                          .result = route(grouped.result, m, n, division.shares, partials, 0),
                          .sums_of_a = route(grouped.sums_of_a, m, 1, division.shares, partials, n)};
    m_multiply.products.add(product, division.blocks);
    for (const auto& [a, b] : {std::pair{given.a, given.b}, {grouped.second_a, grouped.second_b}}) {
        if (a)
            m_multiply.terms[m_terms++] = {map_of(given, a, product.a_along_depth, m, kTileRows),
                                           map_of(given, b, product.b_along_depth, n, division.width)};
    }
}

void Launcher::launch(const Context& context, Format format) const {
    Launch(context, dim3(m_multiply.products.blocks()), dim3(kMultiplyThreads), kMultiplySharedBytes)
        .overlapped()
        .run(multiply_kernel(format), &m_multiply);
    if (m_add.count > 0)
        Launch(context, dim3(m_add.blocks()), dim3(kAddThreads)).overlapped().run(add_kernel(), &m_add);
}

Target Launcher::route(const Outlet& outlet, int rows, int columns, int count, std::byte* partials,
                       int earlier) {
    if (count == 1 || partials == nullptr || !outlet.destination) return target_of(outlet);
    float* const first = reinterpret_cast<float*>(partials) + int64_t{count} * rows * earlier;
    const PartialSums shares{first, Divisor(columns), rows * columns, count, target_of(outlet)};
    m_add.add(shares,
              ceil_div(shares.elements, kAddThreads * (shares.are_few() ? PartialSums::kThreadElements : 1)));
    return target_of({.destination = View::dense(first, dtype::Float32(), rows, columns),
                      .rows = rows,
                      .columns = columns});
}

}  // namespace rondo::cuda::grouped
