#include "bench/cpu/cpu_timer.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <thread>

namespace rondo::bench {
namespace {

constexpr int kRounds = 4;
// Microseconds.
constexpr double kTurn = 25e3;
constexpr double kLeastBatch = 200;

double microseconds_of(const std::function<void()>& call, int repeats) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) call();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

void wait_for_idle_threads() {
    constexpr int kMostNaps = 20;
    constexpr std::clock_t kIdle = CLOCKS_PER_SEC / 2000;
    for (int nap = 0; nap < kMostNaps; ++nap) {
        const std::clock_t before = std::clock();
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        if (std::clock() - before < kIdle) return;
    }
}

double best_of_turn(const std::function<void()>& call) {
    double best = INFINITY;
    int repeats = 1;
    for (double spent = 0; spent < kTurn;) {
        const double time = microseconds_of(call, repeats);
        spent += time;
        if (time < kLeastBatch) {
            repeats *= 2;
        } else {
            best = std::min(best, time / repeats);
        }
    }
    return best;
}

}  // namespace

std::vector<double> best_times(const std::vector<std::function<void()>>& calls) {
    std::vector<double> times(calls.size(), INFINITY);
    for (const auto& call : calls) call();
    for (int round = 0; round < kRounds; ++round) {
        for (size_t index = 0; index < calls.size(); ++index) {
            wait_for_idle_threads();
            times[index] = std::min(times[index], best_of_turn(calls[index]));
        }
    }
    return times;
}

}  // namespace rondo::bench
