#pragma once

namespace mlirjit {

/// What the transforms need to know of the processor.
struct Cpu {
  unsigned vectorBits = 128;
  unsigned vectorRegisters = 16;
  bool hasFma = false;
};

} // namespace mlirjit
