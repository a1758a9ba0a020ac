// The kernels of gpu_programs.py. `!row` is an array on the host, and `!tile` is in shared memory.
!row = memref<?xf32>
!matrix = memref<?x?xf32>
!line = memref<258xf32, #gpu.address_space<workgroup>>
!tile = memref<16x17xf32, 3>
!bins = memref<64xi32, 3>

gpu.module @kernels {
  func.func private @sync_cube()

  func.func @element_or_zero(%a: !matrix, %i: index, %j: index) -> f32 {
    %inside = func.call @is_inside(%a, %i, %j) : (!matrix, index, index) -> i1
    cf.cond_br %inside, ^load, ^zero
  ^load:
    %v = memref.load %a[%i, %j] : !matrix
    return %v : f32
  ^zero:
    %zero = arith.constant 0.0 : f32
    return %zero : f32
  }

  func.func @is_inside(%a: !matrix, %i: index, %j: index) -> i1 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %rows = memref.dim %a, %c0 : !matrix
    %columns = memref.dim %a, %c1 : !matrix
    %has_row = arith.cmpi ult, %i, %rows : index
    %has_column = arith.cmpi ult, %j, %columns : index
    %inside = arith.andi %has_row, %has_column : i1
    return %inside : i1
  }

  func.func @item_or_zero(%x: !row, %i: index) -> f32 {
    %c0 = arith.constant 0 : index
    %n = memref.dim %x, %c0 : !row
    %inside = arith.cmpi ult, %i, %n : index
    %r = scf.if %inside -> f32 {
      %v = memref.load %x[%i] : !row
      scf.yield %v : f32
    } else {
      %zero = arith.constant 0.0 : f32
      scf.yield %zero : f32
    }
    return %r : f32
  }

  gpu.func @reverse(%x: !row, %out: !row) workgroup(%line: !line) kernel {
    %c0 = arith.constant 0 : index
    %t = gpu.thread_id x
    %n = memref.dim %x, %c0 : !row
    %inside = arith.cmpi ult, %t, %n : index
    cf.cond_br %inside, ^work, ^leave
  ^work:
    %v = memref.load %x[%t] : !row
    memref.store %v, %line[%t] : !line
    func.call @sync_cube() : () -> ()
    %mirror = affine.apply affine_map<()[n, t] -> (n - 1 - t)>()[%n, %t]
    %w = memref.load %line[%mirror] : !line
    memref.store %w, %out[%t] : !row
    gpu.return
  ^leave:
    gpu.return
  }

  gpu.func @matmul(%a: !matrix, %b: !matrix, %out: !matrix)
      workgroup(%left: !tile, %right: !tile) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %zero = arith.constant 0.0 : f32
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %column = gpu.global_id x
    %row = gpu.global_id y
    %depth = memref.dim %a, %c1 : !matrix
    %total = scf.for %start = %c0 to %depth step %c16 iter_args(%so_far = %zero) -> f32 {
      %j = arith.addi %start, %x : index
      %i = arith.addi %start, %y : index
      %u = func.call @element_or_zero(%a, %row, %j) : (!matrix, index, index) -> f32
      %v = func.call @element_or_zero(%b, %i, %column) : (!matrix, index, index) -> f32
      memref.store %u, %left[%y, %x] : !tile
      memref.store %v, %right[%y, %x] : !tile
      gpu.barrier
      %more = scf.for %k = %c0 to %c16 step %c1 iter_args(%sum = %so_far) -> f32 {
        %l = memref.load %left[%y, %k] : !tile
        %r = memref.load %right[%k, %x] : !tile
        %next = math.fma %l, %r, %sum : f32
        scf.yield %next : f32
      }
      gpu.barrier
      scf.yield %more : f32
    }
    %inside = func.call @is_inside(%out, %row, %column) : (!matrix, index, index) -> i1
    scf.if %inside {
      memref.store %total, %out[%row, %column] : !matrix
    }
    gpu.return
  }

  func.func @add_half(%sums: !line, %half: index) {
    %t = gpu.thread_id x
    %adds = arith.cmpi ult, %t, %half : index
    scf.if %adds {
      %other = arith.addi %t, %half : index
      %u = memref.load %sums[%t] : !line
      %v = memref.load %sums[%other] : !line
      %sum = arith.addf %u, %v : f32
      memref.store %sum, %sums[%t] : !line
    }
    gpu.barrier
    return
  }

  gpu.func @tree_sum(%x: !row, %out: !row) workgroup(%sums: !line) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %t = gpu.thread_id x
    %i = gpu.global_id x
    %size = gpu.block_dim x
    %v = func.call @item_or_zero(%x, %i) : (!row, index) -> f32
    memref.store %v, %sums[%t] : !line
    gpu.barrier
    cf.br ^halve(%size : index)
  ^halve(%width: index):
    %half = arith.shrui %width, %c1 : index
    func.call @add_half(%sums, %half) : (!line, index) -> ()
    %more = arith.cmpi ugt, %half, %c1 : index
    cf.cond_br %more, ^halve(%half : index), ^end
  ^end:
    %is_first = arith.cmpi eq, %t, %c0 : index
    scf.if %is_first {
      %block = gpu.block_id x
      %sum = memref.load %sums[%c0] : !line
      memref.store %sum, %out[%block] : !row
    }
    gpu.return
  }

  gpu.func @transpose(%a: !matrix, %out: !matrix) workgroup(%tile: !tile) kernel {
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %column = gpu.global_id x
    %row = gpu.global_id y
    %v = func.call @element_or_zero(%a, %row, %column) : (!matrix, index, index) -> f32
    memref.store %v, %tile[%y, %x] : !tile
    gpu.barrier
    %i = affine.apply affine_map<()[c, x, y] -> (c - x + y)>()[%column, %x, %y]
    %j = affine.apply affine_map<()[r, x, y] -> (r - y + x)>()[%row, %x, %y]
    %inside = func.call @is_inside(%out, %i, %j) : (!matrix, index, index) -> i1
    scf.if %inside {
      %w = memref.load %tile[%x, %y] : !tile
      memref.store %w, %out[%i, %j] : !matrix
    }
    gpu.return
  }

  gpu.func @histogram(%x: memref<?xi32>, %out: memref<?xi32, 1>) workgroup(%bins: !bins) kernel {
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %t = gpu.thread_id x
    %has_bin = arith.cmpi ult, %t, %c64 : index
    scf.if %has_bin {
      memref.store %zero, %bins[%t] : !bins
    }
    gpu.barrier
    %first = gpu.global_id x
    %blocks = gpu.grid_dim x
    %size = gpu.block_dim x
    %stride = arith.muli %blocks, %size : index
    %n = memref.dim %x, %c0 : memref<?xi32>
    scf.for %i = %first to %n step %stride {
      %v = memref.load %x[%i] : memref<?xi32>
      %bin = arith.index_cast %v : i32 to index
      %old = memref.atomic_rmw addi %one, %bins[%bin] : (i32, !bins) -> i32
    }
    gpu.barrier
    scf.if %has_bin {
      %count = memref.load %bins[%t] : !bins
      %old = memref.atomic_rmw addi %count, %out[%t] : (i32, memref<?xi32, 1>) -> i32
    }
    gpu.return
  }

  gpu.func @stencil(%x: !row, %out: !row) workgroup(%line: !line) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c258 = arith.constant 258 : index
    %t = gpu.thread_id x
    %i = gpu.global_id x
    %size = gpu.block_dim x
    scf.for %k = %t to %c258 step %size {
      %from = affine.apply affine_map<(k)[i, t] -> (i - t + k - 1)>(%k)[%i, %t]
      %v = func.call @item_or_zero(%x, %from) : (!row, index) -> f32
      memref.store %v, %line[%k] : !line
    }
    gpu.barrier
    %n = memref.dim %x, %c0 : !row
    %inside = arith.cmpi ult, %i, %n : index
    scf.if %inside {
      %middle = arith.addi %t, %c1 : index
      %right = arith.addi %t, %c2 : index
      %u = memref.load %line[%t] : !line
      %v = memref.load %line[%middle] : !line
      %w = memref.load %line[%right] : !line
      %pair = arith.addf %u, %v : f32
      %sum = arith.addf %pair, %w : f32
      memref.store %sum, %out[%i] : !row
    }
    gpu.return
  }
}
