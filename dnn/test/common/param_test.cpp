#include <flatbuffers/flatbuffers.h>

#include "common/backend_test.h"

namespace rondo::test {
namespace {

using param::deserialize;
using param::serialize;

constexpr param::LSTM kUnusual{.num_layers = 3,
                               .bidirectional = true,
                               .bias = false,
                               .hidden_size = 77,
                               .dropout = 0.25F,
                               .fwd_mode = param::FwdMode::INFERENCE,
                               .cell_clip_max = 3,
                               .reverse_gate_activation = {param::ActivationKind::HARD_SIGMOID, 0.2F, 0.5F}};

/// A stored LSTM param as another release would write it: 32-bit values by field number.
std::vector<std::byte> stored_lstm(const std::map<int, uint32_t>& fields) {
    constexpr uint8_t kLstmInUnion = 6;
    flatbuffers::FlatBufferBuilder builder;
    const auto slot = [](int field) { return flatbuffers::FieldIndexToOffset(field); };
    auto start = builder.StartTable();
    for (const auto& [field, value] : fields) builder.AddElement(slot(field), value);
    const flatbuffers::Offset<void> lstm(builder.EndTable(start));
    start = builder.StartTable();
    builder.AddOffset(slot(1), lstm);
    builder.AddElement(slot(0), kLstmInUnion);
    builder.FinishSizePrefixed(flatbuffers::Offset<void>(builder.EndTable(start)), "RNDO");
    const auto bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
    return {bytes.begin(), bytes.end()};
}

TEST(Params, KeepMegDnnsDefaultsAndFieldOrder) {
    EXPECT_EQ(param::LSTM{}, (param::LSTM{1, false, true, 128, 0, 0, param::LSTM::FwdMode::TRAINING}));
    EXPECT_EQ(param::RNN{}, (param::RNN{1, false, true, 128, 0, param::RNN::NonlineMode::IDENTITY,
                                        param::RNN::FwdMode::TRAINING}));
}

TEST(Params, SurviveARoundTripFromAnyAddress) {
    std::vector<std::byte> bytes = serialize(kUnusual);
    bytes.insert(bytes.begin(), std::byte{});
    EXPECT_EQ(deserialize<param::LSTM>(std::span(bytes).subspan(1)), kUnusual);
    EXPECT_EQ(deserialize<param::LSTMCell>(serialize(param::LSTMCell{})), param::LSTMCell{});
    EXPECT_EQ(deserialize<param::LayerNormLSTM>(serialize(param::LayerNormLSTM{.eps = 1e-3})).eps, 1e-3);
}

TEST(Params, ReadAFieldAddedLaterAsItsDefault) {
    EXPECT_EQ(deserialize<param::LSTM>(stored_lstm({{0, 2}, {3, 64}})),
              (param::LSTM{.num_layers = 2, .hidden_size = 64}));
}

TEST(Params, RefuseSettingsFromALaterRelease) {
    EXPECT_TRUE(refuses([] { deserialize<param::LSTM>(stored_lstm({{90, 1}})); },
                        {"a field that this release does not know"}));
    EXPECT_TRUE(refuses([] { deserialize<param::LSTM>(stored_lstm({{6, 9}})); }, {"fwd_mode holds 9"}));
}

TEST(Params, RefuseTruncatedAndForeignBytes) {
    const std::vector<std::byte> bytes = serialize(kUnusual);
    for (size_t size = 0; size < bytes.size(); ++size) {
        EXPECT_TRUE(
            refuses([&] { deserialize<param::LSTM>(std::span(bytes).first(size)); }, {"deserialize<LSTM>"}))
            << size;
    }
    EXPECT_TRUE(refuses([&] { deserialize<param::GRU>(bytes); }, {"the param of LSTM"}));
    EXPECT_TRUE(refuses([] { deserialize<param::GRU>(std::as_bytes(std::span("{\"hidden_size\": 128}"))); },
                        {"do not start like a Rondo param"}));
}

TEST(Params, ReadDamagedBytesAsAParamOrAnError) {
    const std::vector<std::byte> bytes = serialize(kUnusual);
    int refusals = 0;
    for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
        std::vector<std::byte> damaged = bytes;
        damaged[bit / 8] ^= std::byte{1} << bit % 8;
        refusals += refuses([&] { deserialize<param::LSTM>(damaged); }, {}) ? 1 : 0;
    }
    EXPECT_GT(refusals, 96);  // every bit of the header, and more
}

}  // namespace
}  // namespace rondo::test
