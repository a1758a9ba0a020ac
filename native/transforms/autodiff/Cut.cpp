#include "transforms/autodiff/Cut.h"

#include "mlir/IR/Operation.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

class FlowNetwork {
public:
  static constexpr unsigned start = 0, end = 1;

  unsigned addNode() { return leaving.emplace_back(), leaving.size() - 1; }

  void connect(unsigned from, unsigned to, int capacity) {
    for (Edge edge : {Edge{to, capacity}, Edge{from, 0}}) {
      leaving[edge.to == to ? from : to].push_back(edges.size());
      edges.push_back(edge);
    }
  }

  /// Finds a maximum flow by Edmonds-Karp. Returns the nodes on the source's side of the minimum
  /// cut.
  std::vector<bool> saturate() {
    while (true) {
      std::vector<bool> seen(leaving.size());
      std::vector<size_t> via(leaving.size());
      std::vector<unsigned> queue = {start};
      seen[start] = true;
      for (size_t i = 0; i < queue.size() && !seen[end]; ++i)
        for (size_t edge : leaving[queue[i]])
          if (unsigned to = edges[edge].to; edges[edge].capacity && !seen[to])
            seen[to] = true, via[to] = edge, queue.push_back(to);
      if (!seen[end])
        return seen;
      int flow = INT_MAX;
      for (unsigned at = end; at != start; at = edges[via[at] ^ 1].to)
        flow = std::min(flow, edges[via[at]].capacity);
      for (unsigned at = end; at != start; at = edges[via[at] ^ 1].to)
        edges[via[at]].capacity -= flow, edges[via[at] ^ 1].capacity += flow;
    }
  }

private:
  struct Edge {
    unsigned to;
    int capacity;
  };

  std::vector<Edge> edges;
  std::vector<SmallVector<size_t, 4>> leaving{2};
};

} // namespace

SmallVector<Value> chooseTaped(Block &block, ArrayRef<Value> needed,
                               function_ref<Availability(Value)> classify) {
  constexpr int unlimited = 1 << 29;
  FlowNetwork network;
  // Each value is split into two nodes, joined by an edge whose capacity is its weight.
  llvm::MapVector<Value, unsigned> nodes;
  auto nodeOf = [&](Value value) {
    auto [known, isNew] = nodes.try_emplace(value, 0);
    if (isNew)
      known->second = network.addNode(), network.addNode();
    return known->second;
  };
  for (Value value : needed)
    network.connect(FlowNetwork::start, nodeOf(value), unlimited);
  for (size_t i = 0; i < nodes.size(); ++i) {
    auto [value, node] = nodes.begin()[i];
    Availability availability = classify(value);
    network.connect(node, node + 1, availability.weight);
    if (availability.how == Availability::Lost)
      network.connect(node + 1, FlowNetwork::end, unlimited);
    else if (availability.how == Availability::Recomputed)
      for (Value operand : value.getDefiningOp()->getOperands())
        if (operand.getParentBlock() == &block)
          network.connect(node + 1, nodeOf(operand), unlimited);
  }
  std::vector<bool> reached = network.saturate();
  SmallVector<Value> taped;
  for (auto [value, node] : nodes)
    if (reached[node] && !reached[node + 1])
      taped.push_back(value);
  return taped;
}

SmallVector<Value> valuesUsed(Block &block, Block &users) {
  SetVector<Value> used;
  users.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (operand.getParentBlock() == &block)
        used.insert(operand);
  });
  return SmallVector<Value>(used.begin(), used.end());
}

} // namespace mlirjit::autodiff
