// work that a team shares
// f(5) == 10 + 3 * 5 + 5 + 5 + 5 + 5 + 1
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
omp.declare_reduction @sum : i32 init {
^bb0(%old: i32):
  %0 = llvm.mlir.constant(0 : i32) : i32
  omp.yield(%0 : i32)
} combiner {
^bb0(%a: i32, %b: i32):
  %0 = llvm.add %a, %b : i32
  omp.yield(%0 : i32)
}
omp.critical.declare @lock
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    omp.wsloop reduction(@sum %p -> %own : !llvm.ptr) {
      omp.simd {
        omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
          llvm.call @add(%own, %i) : (!llvm.ptr, i32) -> ()
          omp.yield
        }
      } {omp.composite}
    } {omp.composite}
    omp.critical(@lock) {
      llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
      omp.terminator
    }
    omp.flush
    omp.barrier
    omp.single {
      llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
      omp.terminator
    }
    omp.master {
      llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
      omp.terminator
    }
    omp.masked filter(%c1 : i32) {
      llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
      omp.terminator
    }
    omp.sections {
      omp.section {
        llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
        omp.terminator
      }
      omp.section {
        llvm.call @add(%p, %c1) : (!llvm.ptr, i32) -> ()
        omp.terminator
      }
      omp.terminator
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// atomics
// f(5) == 26
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %c6 = llvm.mlir.constant(6 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  %old = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  omp.atomic.write %p = %n : !llvm.ptr, i32
  omp.parallel num_threads(%c3 : i32) {
    omp.atomic.update %p : !llvm.ptr {
    ^bb0(%x: i32):
      %0 = llvm.add %x, %n : i32
      omp.yield(%0 : i32)
    }
    omp.terminator
  }
  omp.atomic.capture {
    omp.atomic.read %old = %p : !llvm.ptr, !llvm.ptr, i32
    omp.atomic.write %p = %c6 : !llvm.ptr, i32
  }
  %twenty = llvm.load %old : !llvm.ptr -> i32
  llvm.call @add(%p, %twenty) : (!llvm.ptr, i32) -> ()
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// ordered regions
// f(6) == 12345
llvm.func internal @append(%p: !llvm.ptr, %digit: i32) {
  %ten = llvm.mlir.constant(10 : i32) : i32
  %0 = llvm.load %p : !llvm.ptr -> i32
  %1 = llvm.mul %0, %ten : i32
  %2 = llvm.add %1, %digit : i32
  llvm.store %2, %p : i32, !llvm.ptr
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    omp.wsloop ordered(0) {
      omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
        omp.ordered.region {
          llvm.call @append(%p, %i) : (!llvm.ptr, i32) -> ()
          omp.terminator
        }
        omp.yield
      }
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// iterations that wait for the one before
// f(6) == 12345
llvm.func internal @append(%p: !llvm.ptr, %digit: i32) {
  %ten = llvm.mlir.constant(10 : i32) : i32
  %0 = llvm.load %p : !llvm.ptr -> i32
  %1 = llvm.mul %0, %ten : i32
  %2 = llvm.add %1, %digit : i32
  llvm.store %2, %p : i32, !llvm.ptr
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    omp.wsloop ordered(1) {
      omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
        %this = llvm.sext %i : i32 to i64
        %one = llvm.mlir.constant(1 : i64) : i64
        %before = llvm.sub %this, %one : i64
        omp.ordered depend_type(dependsink) depend_vec(%before : i64) {doacross_num_loops = 1 : i64}
        llvm.call @append(%p, %i) : (!llvm.ptr, i32) -> ()
        omp.ordered depend_type(dependsource) depend_vec(%this : i64) {doacross_num_loops = 1 : i64}
        omp.yield
      }
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// tasks, with a private copy
// f(5) == 515
llvm.func internal @append(%p: !llvm.ptr, %digit: i32) {
  %ten = llvm.mlir.constant(10 : i32) : i32
  %0 = llvm.load %p : !llvm.ptr -> i32
  %1 = llvm.mul %0, %ten : i32
  %2 = llvm.add %1, %digit : i32
  llvm.store %2, %p : i32, !llvm.ptr
  llvm.return
}
omp.private {type = firstprivate} @copied : i32 copy {
^bb0(%from: !llvm.ptr, %to: !llvm.ptr):
  %0 = llvm.load %from : !llvm.ptr -> i32
  llvm.store %0, %to : i32, !llvm.ptr
  omp.yield(%to : !llvm.ptr)
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    omp.single {
      omp.taskgroup {
        omp.task {
          llvm.call @append(%p, %n) : (!llvm.ptr, i32) -> ()
          omp.terminator
        }
        omp.taskyield
        omp.terminator
      }
      omp.task private(@copied %p -> %own : !llvm.ptr) {
        llvm.call @append(%own, %c1) : (!llvm.ptr, i32) -> ()
        %0 = llvm.load %own : !llvm.ptr -> i32
        llvm.store %0, %p : i32, !llvm.ptr
        omp.terminator
      }
      omp.taskwait
      llvm.call @append(%p, %n) : (!llvm.ptr, i32) -> ()
      omp.terminator
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// a loop of tasks
// f(100) == 4950
// f(0) == 0
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    omp.single {
      omp.taskloop {
        omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
          llvm.call @add(%p, %i) : (!llvm.ptr, i32) -> ()
          omp.yield
        }
      }
      omp.terminator
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// a league of teams
// f(100) == 4950
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.teams num_teams( to %c3 : i32) {
    omp.distribute {
      omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
        llvm.call @add(%p, %i) : (!llvm.ptr, i32) -> ()
        omp.yield
      }
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// a loop that is bound to its team, or to each thread
// f(10) == 4 * 45
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    omp.loop {
      omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
        llvm.call @add(%p, %i) : (!llvm.ptr, i32) -> ()
        omp.yield
      }
    }
    omp.loop bind(thread) {
      omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
        llvm.call @add(%p, %i) : (!llvm.ptr, i32) -> ()
        omp.yield
      }
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// a loop that is bound to a league
// f(10) == 45
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.teams num_teams( to %c3 : i32) {
    omp.loop {
      omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
        llvm.call @add(%p, %i) : (!llvm.ptr, i32) -> ()
        omp.yield
      }
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// Fortran's array statements
// f(10) == 55
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    omp.workshare {
      llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
      omp.workshare.loop_wrapper {
        omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
          llvm.call @add(%p, %i) : (!llvm.ptr, i32) -> ()
          omp.yield
        }
      }
      omp.terminator
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// Fortran's array statements, in a league
// f(10) == 10
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.teams num_teams( to %c3 : i32) {
    omp.workdistribute {
      llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
      omp.terminator
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// cancellation, which is off unless the environment asks for it
// f(5) == 15
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
    omp.cancel cancellation_construct_type(parallel)
    omp.cancellation_point cancellation_construct_type(parallel)
    omp.barrier
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// a global of each thread's own
// f(5) == 15
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.mlir.global internal @own(0 : i32) : i32
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  %global = llvm.mlir.addressof @own : !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    %own = omp.threadprivate %global : !llvm.ptr -> !llvm.ptr
    llvm.store %c0, %own : i32, !llvm.ptr
    omp.barrier
    llvm.call @add(%own, %n) : (!llvm.ptr, i32) -> ()
    omp.barrier
    %0 = llvm.load %own : !llvm.ptr -> i32
    llvm.call @add(%p, %0) : (!llvm.ptr, i32) -> ()
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// loops that are tiled and unrolled
// f(5) == 123401234
llvm.func internal @append(%p: !llvm.ptr, %digit: i32) {
  %ten = llvm.mlir.constant(10 : i32) : i32
  %0 = llvm.load %p : !llvm.ptr -> i32
  %1 = llvm.mul %0, %ten : i32
  %2 = llvm.add %1, %digit : i32
  llvm.store %2, %p : i32, !llvm.ptr
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  %loop = omp.new_cli
  %grid = omp.new_cli
  %tile = omp.new_cli
  omp.canonical_loop(%loop) %i : i32 in range(%n) {
    llvm.call @append(%p, %i) : (!llvm.ptr, i32) -> ()
    omp.terminator
  }
  omp.tile (%grid, %tile) <- (%loop) sizes(%c3 : i32)
  %again = omp.new_cli
  omp.canonical_loop(%again) %i : i32 in range(%n) {
    llvm.call @append(%p, %i) : (!llvm.ptr, i32) -> ()
    omp.terminator
  }
  omp.unroll_heuristic(%again)
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// a target region, which runs on the host as it does with no device
// f(5) == 15
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
omp.declare_mapper @whole : i32 {
^bb0(%p: !llvm.ptr):
  %0 = omp.map.info var_ptr(%p : !llvm.ptr, i32) map_clauses(tofrom) capture(ByRef) -> !llvm.ptr
  omp.declare_mapper.info map_entries(%0 : !llvm.ptr)
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  %zero = llvm.mlir.constant(0 : i64) : i64
  %bounds = omp.map.bounds lower_bound(%zero : i64) upper_bound(%zero : i64)
  %to = omp.map.info var_ptr(%p : !llvm.ptr, i32) map_clauses(to) capture(ByRef) bounds(%bounds) -> !llvm.ptr
  %from = omp.map.info var_ptr(%p : !llvm.ptr, i32) map_clauses(from) capture(ByRef) -> !llvm.ptr
  %both = omp.map.info var_ptr(%p : !llvm.ptr, i32) map_clauses(tofrom) capture(ByRef) mapper(@whole) -> !llvm.ptr
  %inner = omp.map.info var_ptr(%p : !llvm.ptr, i32) map_clauses(tofrom) capture(ByRef) -> !llvm.ptr
  llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
  omp.target_enter_data map_entries(%to : !llvm.ptr)
  omp.target_data map_entries(%both : !llvm.ptr) {
    omp.target map_entries(%inner -> %q : !llvm.ptr) {
      %0 = llvm.load %q : !llvm.ptr -> i32
      llvm.call @add(%q, %0) : (!llvm.ptr, i32) -> ()
      omp.terminator
    }
    llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
    omp.terminator
  }
  omp.target_update map_entries(%from : !llvm.ptr)
  omp.target_exit_data map_entries(%from : !llvm.ptr)
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// a choice of allocator, and an alignment
// f(5) == 5
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c63 = llvm.mlir.constant(63 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.allocate_dir (%p : !llvm.ptr) align(64)
  llvm.call @add(%p, %n) : (!llvm.ptr, i32) -> ()
  %address = llvm.ptrtoint %p : !llvm.ptr to i32
  %misaligned = llvm.and %address, %c63 : i32
  llvm.call @add(%p, %misaligned) : (!llvm.ptr, i32) -> ()
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// running sums, which end at 0 + 1 + 3 + 6 + 10
// f(5) == 20
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
omp.declare_reduction @sum : i32 init {
^bb0(%old: i32):
  %0 = llvm.mlir.constant(0 : i32) : i32
  omp.yield(%0 : i32)
} combiner {
^bb0(%a: i32, %b: i32):
  %0 = llvm.add %a, %b : i32
  omp.yield(%0 : i32)
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  %total = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %total : i32, !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    omp.wsloop reduction(mod: inscan, @sum %total -> %own : !llvm.ptr) {
      omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
        llvm.call @add(%own, %i) : (!llvm.ptr, i32) -> ()
        omp.scan inclusive(%own : !llvm.ptr)
        %0 = llvm.load %own : !llvm.ptr -> i32
        llvm.call @add(%p, %0) : (!llvm.ptr, i32) -> ()
        omp.yield
      }
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// memory on the device, which is the host
// f(5) == 5
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  %count = arith.constant 100000 : index
  %address = omp.target_allocmem %c0 : i32, i32, %count
  %first = llvm.inttoptr %address : i64 to !llvm.ptr
  %last = llvm.getelementptr %first[99999] : (!llvm.ptr) -> !llvm.ptr, i32
  llvm.store volatile %n, %last : i32, !llvm.ptr
  %0 = llvm.load volatile %last : !llvm.ptr -> i32
  llvm.call @add(%p, %0) : (!llvm.ptr, i32) -> ()
  omp.target_freemem %c0, %address : i32, i64
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// loops of tasks that count down, are collapsed, or have private variables
// f(3) == 6 + 9 + 3 * 15
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
omp.private {type = firstprivate} @copied : i32 copy {
^bb0(%from: !llvm.ptr, %to: !llvm.ptr):
  %0 = llvm.load %from : !llvm.ptr -> i32
  llvm.store %0, %to : i32, !llvm.ptr
  omp.yield(%to : !llvm.ptr)
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  %down = llvm.sub %c0, %c1 : i32
  omp.parallel num_threads(%c3 : i32) {
    omp.single {
      omp.taskloop {
        omp.loop_nest (%i) : i32 = (%n) to (%c1) inclusive step (%down) {
          llvm.call @add(%p, %i) : (!llvm.ptr, i32) -> ()
          omp.yield
        }
      }
      omp.taskloop {
        omp.simd {
          omp.loop_nest (%i, %j) : i32 = (%c0, %c0) to (%n, %n) step (%c1, %c1) collapse(2) {
            llvm.call @add(%p, %c1) : (!llvm.ptr, i32) -> ()
            omp.yield
          }
        } {omp.composite}
      } {omp.composite}
      omp.taskloop private(@copied %p -> %own : !llvm.ptr) {
        omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
          %0 = llvm.load %own : !llvm.ptr -> i32
          llvm.call @add(%p, %0) : (!llvm.ptr, i32) -> ()
          omp.yield
        }
      }
      omp.terminator
    }
    omp.terminator
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// reductions in loops of each binding
// f(10) == 3 * 45
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
omp.declare_reduction @sum : i32 init {
^bb0(%old: i32):
  %0 = llvm.mlir.constant(0 : i32) : i32
  omp.yield(%0 : i32)
} combiner {
^bb0(%a: i32, %b: i32):
  %0 = llvm.add %a, %b : i32
  omp.yield(%0 : i32)
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  omp.parallel num_threads(%c3 : i32) {
    omp.loop reduction(@sum %p -> %own : !llvm.ptr) {
      omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
        llvm.call @add(%own, %i) : (!llvm.ptr, i32) -> ()
        omp.yield
      }
    }
    omp.terminator
  }
  omp.teams num_teams( to %c3 : i32) {
    omp.loop reduction(@sum %p -> %own : !llvm.ptr) {
      omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
        llvm.call @add(%own, %i) : (!llvm.ptr, i32) -> ()
        omp.yield
      }
    }
    omp.terminator
  }
  omp.loop bind(thread) reduction(@sum %p -> %own : !llvm.ptr) {
    omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
      llvm.call @add(%own, %i) : (!llvm.ptr, i32) -> ()
      omp.yield
    }
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}

// -----

// running sums that leave out their own term, in lanes
// f(5) == 0 + 0 + 1 + 3 + 6
llvm.func internal @add(%p: !llvm.ptr, %x: i32) {
  %0 = llvm.atomicrmw add %p, %x monotonic : !llvm.ptr, i32
  llvm.return
}
omp.declare_reduction @sum : i32 init {
^bb0(%old: i32):
  %0 = llvm.mlir.constant(0 : i32) : i32
  omp.yield(%0 : i32)
} combiner {
^bb0(%a: i32, %b: i32):
  %0 = llvm.add %a, %b : i32
  omp.yield(%0 : i32)
}
llvm.func @f(%n: i32) -> i32 {
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %p = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %p : i32, !llvm.ptr
  %total = llvm.alloca %c1 x i32 : (i32) -> !llvm.ptr
  llvm.store %c0, %total : i32, !llvm.ptr
  omp.simd reduction(mod: inscan, @sum %total -> %own : !llvm.ptr) {
    omp.loop_nest (%i) : i32 = (%c0) to (%n) step (%c1) {
      %0 = llvm.load %own : !llvm.ptr -> i32
      llvm.call @add(%p, %0) : (!llvm.ptr, i32) -> ()
      omp.scan exclusive(%own : !llvm.ptr)
      llvm.call @add(%own, %i) : (!llvm.ptr, i32) -> ()
      omp.yield
    }
  }
  %result = llvm.load %p : !llvm.ptr -> i32
  llvm.return %result : i32
}
