// Shared by the C++ files that fill gaps in MLIR's C API. Each has a Rust wrapper beside it.
#ifndef SCHED_BRIDGE_H
#define SCHED_BRIDGE_H

#include <cstdint>

// A growing Rust list of (tag, pointer) pairs, through which a function returns several things.
struct SchedList {
  void *items;
  void (*append)(void *items, int64_t tag, const void *pointer);

  void push(int64_t tag, const void *pointer) const { append(items, tag, pointer); }
};

#endif // SCHED_BRIDGE_H
