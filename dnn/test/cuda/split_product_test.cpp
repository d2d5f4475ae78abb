#include <cmath>

#include "common/checker.h"
#include "common/matrix_mul_cases.h"

namespace rondo::test {
namespace {

ProductCase product_of(size_t m, size_t n, size_t k, int transposes, Random& random) {
    return {m, n, k, dtype::Float32(), random, {(transposes & 1) != 0, (transposes & 2) != 0}, 4};
}

/// Multiplies row i of the result by 2^exponent(i), through a.
void scale_rows(ProductCase& product, auto exponent) {
    Argument& a = product.arguments["A"];
    const size_t columns = a.layout[1];
    for (size_t index = 0; index < a.values.size(); ++index)
        a.values[index] = std::ldexp(a.values[index],
                                     exponent(product.param.transposeA ? index % columns : index / columns));
}

// Products this large go to the tensor cores in parts: whole and split in depth, with ragged edges, and added
// up over chunks.
TEST_F(Cuda, LargeFloat32ProductsKeepTheirAccuracy) {
    const Scenario wide = random_scenario(param::GRU{.bidirectional = true, .hidden_size = 203},
                                          {9, 701, 250}, dtype::Float32(), m_random);
    Checker(*m_handle).in_chunks().check(wide);
    Checker(*m_handle).check(
        random_scenario(param::LSTM{.hidden_size = 640}, {3, 250, 384}, dtype::Float32(), m_random));
}

TEST_F(Cuda, LargeFloat32ProductsTakeEveryTransposeAndEdge) {
    LayerChecker checker(*m_handle);
    int transposes = 0;
    // Either operand as the narrower, each tile width, several tiles a block, and shares of the depth.
    for (const auto& [m, n, k] :
         {std::array<size_t, 3>{17001, 184, 150}, {250, 8200, 203}, {61, 1504, 4099}, {523, 128, 5000}}) {
        for (int form = 0; form < 2; ++form) {
            const ProductCase product =
                product_of(m, n, k, transposes + (form == 0 ? 0 : 3 - 2 * transposes), m_random);
            checker.check(product.call(), product.arguments,
                          reference_results(product.call(), product.arguments), 1e-6);
        }
        transposes = 1 - transposes;
    }
}

TEST_F(Cuda, LargeFloat32ProductsTakeRowsThatStartAnywhere) {
    LayerChecker checker(*m_handle);
    // Such rows as the streamed operand and as the packed one, and with shares of the depth.
    for (const auto& [m, n, k] :
         {std::array<size_t, 3>{19001, 136, 151}, {250, 4200, 203}, {300, 64, 9001}}) {
        ProductCase product(m, n, k, dtype::Float32(), m_random, {.transposeB = true});
        product.arguments["A"].shift = 1;
        checker.check(product.call(), product.arguments, reference_results(product.call(), product.arguments),
                      1e-6);
    }
}

// Sums of one sign are where a tensor core's truncation would add up. This depth also takes two passes.
TEST_F(Cuda, LongFloat32SumsDoNotDrift) {
    ProductCase product = product_of(200, 200, 45000, 1, m_random);
    for (const char* name : {"A", "B"}) {
        for (double& value : product.arguments[name].values) value = std::abs(value);
    }
    LayerChecker(*m_handle).check(product.call(), product.arguments,
                                  reference_results(product.call(), product.arguments), 1e-6);
}

TEST_F(Cuda, EachRowOfALargeFloat32ProductHasItsOwnRange) {
    for (const auto& [m, n] : {std::pair<size_t, size_t>{2000, 400}, {400, 2000}}) {
        ProductCase product = product_of(m, n, 600, m > n ? 2 : 1, m_random);
        const std::vector<double> plain =
            LayerChecker(*m_handle).run(product.call(), product.arguments).at("dst").values;
        const auto exponent = [](size_t row) { return static_cast<int>(row * 37 % 201) - 80; };
        scale_rows(product, exponent);
        constexpr size_t kInfiniteRow = 0, kNanRow = 1;
        std::vector<double>& a = product.arguments["A"].values;
        a[kInfiniteRow] = INFINITY;
        a[product.param.transposeA ? kNanRow : kNanRow * 600] = NAN;
        const std::vector<double> scaled =
            LayerChecker(*m_handle).run(product.call(), product.arguments).at("dst").values;
        const std::vector<double>& b = product.arguments["B"].values;
        size_t wrong = 0;
        for (size_t index = 0; index < m * n; ++index) {
            const size_t row = index / n;
            const double expected = row == kInfiniteRow
                                        ? INFINITY * b[product.param.transposeB ? index * 600 : index]
                                        : std::ldexp(plain[index], exponent(row));
            wrong += (row == kNanRow ? std::isnan(scaled[index]) : scaled[index] == expected) ? 0 : 1;
        }
        EXPECT_EQ(wrong, 0) << m;
    }
}

}  // namespace
}  // namespace rondo::test
