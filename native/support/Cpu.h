#pragma once

namespace mlirjit {

/// What the transforms need to know of the processor.
struct Cpu {
  unsigned vectorBits = 128;
  unsigned vectorRegisters = 16;
  bool hasFma = false;
  /// Whether a masked load costs about what a plain one does.
  bool hasMasks = false;
  /// A core's L2 cache, at the least.
  unsigned cacheBytes = 256 << 10;
  /// Whether masked stores, masked bytes and gathers are quick too.
  bool hasMaskRegisters = false;
  /// Whether one instruction adds up the products of two bf16, or of four bytes, in each lane.
  bool hasBf16Dots = false, hasByteDots = false;
};

} // namespace mlirjit
