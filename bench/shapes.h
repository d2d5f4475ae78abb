#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "bench/suite.h"
#include "harness/any_operator.h"

namespace rondo::bench {

struct Shape {
    std::string name, cell;
    uint32_t steps, batch, input, hidden, layers, directions;

    /// Neither cuDNN nor oneDNN has a LayerNormLSTM.
    bool has_peer() const { return cell != "layer_norm_lstm"; }
};

/// One line of the table.
struct Workload {
    Shape shape;
    Precision precision;
    bool training;
    /// An LSTM projects h to a quarter of its width.
    bool projected = false;
    /// The rows' lengths fall evenly from T to 1.
    bool ragged = false;

    const char* mode() const { return training ? "train" : "infer"; }
    std::string key() const { return shape.name + " " + precision.name + " " + mode(); }
    harness::AnyParam param() const;
};

const std::map<std::string, Precision>& precisions();

/// Lines of `name cell T N I H layers directions`; # starts a comment.
std::vector<Shape> read_shapes(const std::filesystem::path& path);

/// Each shape that the options ask for, in each precision and mode.
std::vector<Workload> workloads_of(const Options& options);

/// By Workload::key(), the peer algorithm that won before, from lines of
/// `name precision infer_us infer_algorithm infer_MB train_us train_algorithm train_MB`.
std::map<std::string, std::string> read_winners(const std::filesystem::path& path);

}  // namespace rondo::bench
