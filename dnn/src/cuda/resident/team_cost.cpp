// A model of one step, in microseconds. Its constants are fitted to teams timed on an H200.
#include "cuda/resident/team_cost.h"

#include <algorithm>
#include <bit>

#include "cuda/soft_maximum.h"

namespace rondo::cuda::resident {
namespace {

class Model {
public:
    Model(const Chip& chip, const Demand& demand, CellShape cell, const Team& team, int teams_at_once)
        : m_team(team),
          m_demand(demand),
          m_gates(cell.gates),
          m_scaled(team.route.operand_bytes(demand.format) == 4),
          m_warps_per_scheduler(ceil_div(team.row_warps * team.depth_warps, 4)),
          m_overflow(team.shape.fragments(demand.format) -
                     register_fragments(team.shape.fragments(demand.format), team.route, chip.architecture)),
          m_turns(ceil_div(team.tiles, team.groups)),
          m_chip_share(1.0 * team.blocks * teams_at_once * demand.lanes / chip.multiprocessors) {}

    /// The slowest of one tile's way round, the product warps' work and the cell warps' work.
    double step() const {
        constexpr double kHandover = 0.019;
        constexpr double kProductTurn = 0.17, kCellTurn = 0.12, kTrafficPerGate = 0.044;
        // mma.sync takes issue slots from the cell warps on its scheduler.
        constexpr double kContention = 1.1;
        constexpr double kLeastStep = 0.42, kLeastBackwardMailboxStep = 1;
        const double product = product_time(), cell = cell_time(), travel = travel_time();
        const double latency = kHandover + product + cell + travel + hop();
        const double products =
            m_team.tiles *
            (kProductTurn + (m_team.route.polls() ? product + travel : std::max(product, travel)));
        const double cells = m_turns * (cell + kCellTurn + m_team.thread_rows * m_gates * kTrafficPerGate +
                                        kContention * product * (m_team.tiles - 1) / m_team.tiles);
        const double least =
            m_demand.backward && m_team.route.polls() ? kLeastBackwardMailboxStep : kLeastStep;
        return soft_maximum<6>({latency, products, cells, least});
    }

    double start() const {
        constexpr double kLaunch = 2.4, kCooperativeLaunch = 2.5, kLoad = 0.03, kScaledLoad = 0.06,
                         kStates = 1.1, kBounds = 0.6;
        const int fragments = m_warps_per_scheduler * m_team.shape.rows * m_team.shape.depth;
        return kLaunch + (m_team.route.polls() ? kCooperativeLaunch : 0) +
               fragments * (kLoad + (element_bytes(m_demand.format) == 4 ? kScaledLoad : 0)) +
               (kStates + (m_team.route.bounded() ? kBounds : 0)) * m_turns * m_team.thread_rows;
    }

private:
    /// A block that polls waits for the slowest of its team.
    double hop() const {
        constexpr double kClusterHop = 0.15, kMailboxHop = 0.19, kForwardHop = 0.16, kForwardPeer = 0.002;
        if (!m_team.route.polls()) return m_team.route.clustered() ? kClusterHop : 0;
        return m_demand.backward ? kMailboxHop : kForwardHop + kForwardPeer * m_team.blocks;
    }

    double product_time() const {
        constexpr double kMma = 0.0045, kConversion = 0.018, kSharedFragment = 0.0072, kDelivery = 0.0021;
        const WarpShape shape = m_team.shape;
        const int products = shape.rows * shape.depth * (m_demand.format == Format::FLOAT32 ? 3 : 1);
        return m_warps_per_scheduler * (kMma * products + (m_scaled ? kConversion * shape.depth : 0) +
                                        kSharedFragment * m_overflow + kDelivery * shape.rows);
    }

    double cell_time() const {
        constexpr double kGate = 0.037, kAccurateGate = 0.025, kPartialSum = 0.0035, kSend = 0.008,
                         kRescale = 0.05;
        const int partial_sums = std::bit_ceil<unsigned>(m_team.sources) * (m_demand.backward ? 1 : m_gates);
        return m_team.thread_rows *
               (m_gates * (kGate + (m_demand.format == Format::FLOAT32 ? kAccurateGate : 0)) +
                kPartialSum * partial_sums + kSend * sends() + (m_team.route.bounded() ? kRescale : 0));
    }

    int sends() const {
        if (m_team.route.scatters() || m_team.route.exchange == Exchange::LOCAL) return 0;
        return m_team.route.clustered() ? ceil_div(m_team.blocks, m_scaled ? 2 : 4)
                                        : (m_demand.backward ? m_gates : 1);
    }

    double travel_time() const {
        constexpr double kClusterKilobyte = 0.031, kReadKilobyte = 0.0023, kScatteredKilobyte = 0.034,
                         kPoll = 0.3, kPanel = 0.0015;
        const double kilobytes = m_team.incoming_bytes / 1024.0;
        if (!m_team.route.polls()) return m_team.route.clustered() ? kClusterKilobyte * kilobytes : 0;
        const double reading = kReadKilobyte * m_team.row_warps * kilobytes;
        if (m_team.route.scatters()) {
            return reading + kScatteredKilobyte * m_chip_share * kilobytes +
                   kPoll * ceil_div(m_team.blocks * m_team.depth_warps, m_team.sources * kMessagesInFlight);
        }
        const int panels = m_team.shape.depth / (m_scaled ? 1 : 2);
        return reading + kPoll * ceil_div(panels, kMessagesInFlight) + kPanel * panels;
    }

    const Team& m_team;
    const Demand& m_demand;
    int m_gates;
    bool m_scaled;
    int m_warps_per_scheduler, m_overflow, m_turns;
    double m_chip_share;
};

}  // namespace

TeamCost team_cost(const Chip& chip, const Demand& demand, CellShape cell, const Team& team,
                   int teams_at_once) {
    const Model model(chip, demand, cell, team, teams_at_once);
    return {model.start(), model.step()};
}

TeamCost traffic_cost(const recurrent::Problem& problem, const Team& team, int teams) {
    constexpr double kWeightByte = 3.1e-7, kBackwardMessageByte = 3.4e-8;
    const auto weight_bytes = static_cast<double>(
        problem.dtype.size(problem.directions * problem.gates_width() * problem.hidden_size));
    const double message_bytes = 1.0 * teams * team.blocks * team.tiles * team.incoming_bytes;
    return {kWeightByte * weight_bytes, problem.backward ? kBackwardMessageByte * message_bytes : 0};
}

}  // namespace rondo::cuda::resident
