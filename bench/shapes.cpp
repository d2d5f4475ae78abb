#include "bench/shapes.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <fstream>
#include <iterator>
#include <sstream>
#include <stdexcept>

#include "bench/random_shapes.h"

namespace rondo::bench {
namespace {

using Fields = std::vector<std::string>;
constexpr size_t kFields = 8;

/// Passes over comments, blank lines and a header, and adds the line's place to any error.
void for_each_line(const std::filesystem::path& path, auto take) {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    std::ifstream file(path);
    if (!file) throw std::runtime_error("cannot open " + path.string());
    std::string line;
    for (int number = 1; std::getline(file, line); ++number) {
        if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
        std::istringstream words(line.substr(0, line.find('#')));
        const Fields fields{std::istream_iterator<std::string>(words), {}};
        if (fields.empty() || fields[0] == "name") continue;
        try {
            if (fields.size() != kFields)
                throw std::runtime_error(
                    std::format("expected {} fields separated by tabs, got {}", kFields, fields.size()));
            take(fields);
        } catch (const std::runtime_error& error) {
            throw std::runtime_error(std::format("{}:{}: {}", path.string(), number, error.what()));
        }
    }
}

uint32_t positive(const char* name, const std::string& field) {
    uint32_t value = 0;
    const char* const end = field.data() + field.size();
    if (std::from_chars(field.data(), end, value).ptr != end || value == 0) {
        throw std::runtime_error(
            std::format("{}: expected a positive whole number, got \"{}\"", name, field));
    }
    return value;
}

}  // namespace

harness::AnyParam Workload::param() const {
    const auto filled = [&](auto param) -> harness::AnyParam {
        param.num_layers = shape.layers;
        param.bidirectional = shape.directions == 2;
        param.hidden_size = shape.hidden;
        param.fwd_mode = training ? param::FwdMode::TRAINING : param::FwdMode::INFERENCE;
        param.compute_mode = precision.tf32 ? param::ComputeMode::TF32 : param::ComputeMode::DEFAULT;
        return param;
    };
    if (shape.cell == "rnn") return filled(param::RNN{.nonlineMode = param::NonlineMode::TANH});
    if (shape.cell == "layer_norm_lstm") return filled(param::LayerNormLSTM{});
    return shape.cell == "gru" ? filled(param::GRU{})
                               : filled(param::LSTM{.proj_size = projected ? shape.hidden / 4 : 0});
}

const std::map<std::string, Precision>& precisions() {
    static const std::map<std::string, Precision> all{{"f16", {"f16", dtype::Float16()}},
                                                      {"bf16", {"bf16", dtype::BFloat16()}},
                                                      {"tf32", {"tf32", dtype::Float32(), true}},
                                                      {"f32", {"f32", dtype::Float32()}}};
    return all;
}

std::vector<Shape> read_shapes(const std::filesystem::path& path) {
    std::vector<Shape> shapes;
    for_each_line(path, [&](const Fields& fields) {
        const Shape shape{fields[0],
                          fields[1],
                          positive("T", fields[2]),
                          positive("N", fields[3]),
                          positive("I", fields[4]),
                          positive("H", fields[5]),
                          positive("layers", fields[6]),
                          positive("directions", fields[7])};
        if (shape.cell != "rnn" && shape.cell != "gru" && shape.cell != "lstm" &&
            shape.cell != "layer_norm_lstm")
            throw std::runtime_error("cell: expected rnn, gru, lstm or layer_norm_lstm, got " + shape.cell);
        if (shape.directions > 2) throw std::runtime_error("directions: expected 1 or 2, got " + fields[7]);
        shapes.push_back(shape);
    });
    if (shapes.empty()) throw std::runtime_error(path.string() + " lists no shape");
    return shapes;
}

std::vector<Workload> workloads_of(const Options& options) {
    std::vector<Shape> shapes = options.shapes.empty() ? std::vector<Shape>{} : read_shapes(options.shapes);
    std::ranges::copy(random_shapes(options.random, options.seed), std::back_inserter(shapes));
    if (shapes.empty()) throw std::runtime_error("--shapes or --random is required");
    for (const std::string& name : options.only) {
        if (!std::ranges::contains(shapes, name, &Shape::name))
            throw std::runtime_error("no shape is named " + name);
    }
    if (!options.only.empty())
        std::erase_if(shapes,
                      [&](const Shape& shape) { return !std::ranges::contains(options.only, shape.name); });
    std::vector<Workload> workloads;
    for (const Shape& shape : shapes) {
        if (!shape.has_peer() && options.device != "cuda")
            throw std::runtime_error(shape.name + ": " + shape.cell +
                                     " has no peer, and is timed on cuda only");
        for (const std::string& precision : options.precisions) {
            for (const std::string& mode : options.modes)
                workloads.push_back(
                    {shape, precisions().at(precision), mode == "train", options.projected, options.ragged});
        }
    }
    return workloads;
}

std::map<std::string, std::string> read_winners(const std::filesystem::path& path) {
    std::map<std::string, std::string> winners;
    for_each_line(path, [&](const Fields& fields) {
        winners[fields[0] + " " + fields[1] + " infer"] = fields[3];
        winners[fields[0] + " " + fields[1] + " train"] = fields[6];
    });
    return winners;
}

}  // namespace rondo::bench
