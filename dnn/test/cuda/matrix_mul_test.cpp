#include "common/matrix_mul_cases.h"

namespace rondo::test {
namespace {

TEST_F(Cuda, ResidualMatrixMulTakesManyTilesAndLongSums) {
    LayerChecker checker(*m_handle);
    // Ragged edges, several tiles for each block, and sums that go round the ring.
    for (const auto& [m, n, k] : {std::array<size_t, 3>{9001, 520, 24},
                                  {1100, 1000, 72},
                                  {4090, 1030, 330},
                                  {390, 2300, 65},
                                  {130, 250, 1500},
                                  {12000, 60, 130}}) {
        for (const DType dtype : {kFloatTypes[0], kFloatTypes[1]})
            ProductCase::drawn(m, n, k, dtype, m_random, 8).check(checker);
    }
    EXPECT_EQ(checker.runs("cublas_lt"), 12);
}

TEST_F(Cuda, ResidualMatrixMulTakesEveryTransposeAtAnyAlignment) {
    LayerChecker checker(*m_handle);
    for (int variant = 0; variant < 8; ++variant) {
        // The algorithms share little, and at this size they can check each other much faster than the host
        // can.
        ProductCase product(
            4100, 1030, 520, dtype::Float16(), m_random,
            {(variant & 1) != 0, (variant & 2) != 0, {}, param::ResidualMatrixMul::Unary::GELU}, 8);
        product.arguments["A"].shift = variant / 4;
        const NamedValues expected = checker.run(product.call(), product.arguments, {"cublas_lt"});
        EXPECT_LE(relative_error(checker.run(product.call(), product.arguments).at("dst").values,
                                 expected.at("dst").values),
                  accuracy_bound(dtype::Float16()))
            << variant;
    }
}

}  // namespace
}  // namespace rondo::test
