#include "common/backend_test.h"

namespace rondo::test {
namespace {

TEST(TensorLayout, TellsAbsentFromEmpty) {
    EXPECT_EQ(TensorLayout().total_nr_elems(), 0U);
    const TensorLayout empty({3, 0, 2}, dtype::Float32());
    EXPECT_TRUE(empty.is_empty());
    EXPECT_FALSE(TensorLayout().is_scalar());
    EXPECT_TRUE(TensorLayout({1}, dtype::Float32()).is_scalar());
    EXPECT_EQ(empty.ndim, 3U);
    EXPECT_EQ(empty.span().dist_byte(), 0U);
}

TEST(TensorLayout, ViewsBatchFirstData) {
    const TensorLayout batch_first({2, 3, 4}, dtype::Float16());
    const TensorLayout view = batch_first.dimshuffle({1, 0, 2});
    EXPECT_TRUE(view.eq_layout({{3, 2, 4}, {4, 12, 1}, dtype::Float16()}));
    EXPECT_FALSE(view.is_contiguous());
    EXPECT_EQ(view.span().dist_byte(), 48U);
    EXPECT_TRUE(refuses([&] { view.reshape({24}); }, {"cannot reshape"}));
    EXPECT_TRUE(batch_first.reshape({6, 4}).is_contiguous());
    EXPECT_TRUE(refuses([&] { view.dimshuffle({0, 0, 1}); }, {"no order of the axes"}));
}

TEST(TensorLayout, SpansNegativeAndZeroStrides) {
    const TensorLayout backwards({3, 4}, {-4, 1}, dtype::Float32());
    EXPECT_EQ(backwards.span().low_byte, -32);
    EXPECT_EQ(backwards.span().high_byte, 16);
    const TensorLayout row({1, 4}, dtype::Float32());
    EXPECT_TRUE(row.broadcast({2, 3, 4}).eq_layout({{2, 3, 4}, {0, 0, 1}, dtype::Float32()}));
    EXPECT_TRUE(refuses([&] { row.broadcast({4, 3}); }, {"cannot broadcast"}));
}

TEST(TensorLayout, RefusesOverflow) {
    EXPECT_TRUE(
        refuses([] { TensorLayout({size_t{1} << 40, size_t{1} << 40}, dtype::Float32()); }, {"overflows"}));
    EXPECT_TRUE(refuses([] { TensorShape{1, 1, 1, 1, 1, 1, 1, 1}; }, {"at most 7 axes"}));
}

TEST(TensorND, ChecksThePointersType) {
    float value = 0;
    const TensorND tensor(&value, {{1}, dtype::Float32()});
    EXPECT_EQ(tensor.ptr<float>(), &value);
    EXPECT_TRUE(refuses([&] { tensor.ptr<int32_t>(); }, {"Float32"}));
}

}  // namespace
}  // namespace rondo::test
