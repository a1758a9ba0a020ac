// a kernel in a module, with the host's ops around it
// f([0] * 8, 2) == [7, 7, 9, 9, 11, 11, 7, 7]
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @add(%x: memref<?xindex>) kernel {
      %i = gpu.global_id x
      %block = gpu.block_id x
      %size = gpu.block_dim x
      %first = arith.muli %block, %size : index
      %old = memref.load %x[%i] : memref<?xindex>
      %new = arith.addi %old, %first : index
      memref.store %new, %x[%i] : memref<?xindex>
      gpu.return
    }
  }
  func.func @f(%x: memref<?xindex>, %n: index) -> memref<?xindex> {
    %device = arith.constant 0 : i32
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %c7 = arith.constant 7 : index
    %c8 = arith.constant 8 : index
    %host = memref.cast %x : memref<?xindex> to memref<*xindex>
    gpu.set_default_device %device
    gpu.host_register %host : memref<*xindex>
    %0 = gpu.wait async
    %y, %1 = gpu.alloc async [%0] (%c8) : memref<?xindex>
    %2 = gpu.memset async [%1] %y, %c7 : memref<?xindex>, index
    %3 = gpu.launch_func async [%2] @kernels::@add blocks in (%c3, %c1, %c1) threads in (%n, %c1, %c1) args(%y : memref<?xindex>)
    %4 = gpu.memcpy async [%3] %x, %y : memref<?xindex>, memref<?xindex>
    %5 = gpu.dealloc async [%4] %y : memref<?xindex>
    gpu.wait [%5]
    gpu.host_unregister %host : memref<*xindex>
    return %x : memref<?xindex>
  }
}

// -----

// where thread 37 is, by way of shared memory
// f(40) prints '1 5 1 2 32\n'
func.func @f(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c37 = arith.constant 37 : index
  %bytes = arith.constant 64 : i32
  gpu.launch blocks(%i, %j, %k) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%bx = %n, %by = %c1, %bz = %c1)
      dynamic_shared_memory_size %bytes {
    %shared = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %thread = gpu.thread_id x
    %lane = gpu.lane_id
    %byte = arith.index_cast %lane : index to i8
    memref.store %byte, %shared[%thread] : memref<?xi8, #gpu.address_space<workgroup>>
    gpu.barrier
    %chosen = arith.cmpi eq, %thread, %c37 : index
    scf.if %chosen {
      %0 = gpu.grid_dim x
      %1 = memref.load %shared[%c37] : memref<?xi8, #gpu.address_space<workgroup>>
      %2 = gpu.subgroup_id : index
      %3 = gpu.num_subgroups : index
      %4 = gpu.subgroup_size : index
      gpu.printf "%ld %d %ld %ld %ld\n", %0, %1, %2, %3, %4 : index, i8, index, index, index
    }
    gpu.terminator
  }
  return
}

// -----

// collectives, over two subgroups of which each thread gives its number
// f([[0] * 64] * 7, 64, 5) == [[2016] * 64, [496] * 32 + [1520] * 32, [t ^ 5 for t in range(64)], [t - t % 32 + (t + 3) % 32 for t in range(64)], [5] * 32 + [37] * 32, [0] * 32 + [32] * 32, [0] * 6 + [6] * 26 + [32] * 32]
// f([[0] * 4] * 7, 4, 1) == [[6] * 4, [6] * 4, [1, 0, 3, 2], [3, 1, 2, 3], [1] * 4, [0] * 4, [0, 0, 2, 2]]
func.func @f(%out: memref<7x?xi32>, %n: index, %lane: i32) -> memref<7x?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c6 = arith.constant 6 : index
  %width = arith.constant 32 : i32
  gpu.launch blocks(%i, %j, %k) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%bx = %n, %by = %c1, %bz = %c1) {
    %t = arith.index_cast %x : index to i32
    %0 = gpu.all_reduce %t {
    ^bb0(%a: i32, %b: i32):
      %sum = arith.addi %a, %b : i32
      gpu.yield %sum : i32
    } : (i32) -> i32
    %1 = gpu.subgroup_reduce add %t : (i32) -> i32
    %2, %shuffled = gpu.shuffle xor %t, %lane, %width : i32
    %3, %rotated = gpu.rotate %t, 3, 32 : i32
    %4 = gpu.subgroup_broadcast %t, specific_lane %lane : i32
    %5 = gpu.subgroup_broadcast %t, first_active_lane : i32
    memref.store %0, %out[%c0, %x] : memref<7x?xi32>
    memref.store %1, %out[%c1, %x] : memref<7x?xi32>
    memref.store %2, %out[%c2, %x] : memref<7x?xi32>
    memref.store %3, %out[%c3, %x] : memref<7x?xi32>
    memref.store %4, %out[%c4, %x] : memref<7x?xi32>
    memref.store %5, %out[%c5, %x] : memref<7x?xi32>
    %later = arith.cmpi sgt, %t, %lane : i32
    scf.if %later {
      %6 = gpu.subgroup_broadcast %t, first_active_lane : i32
      memref.store %6, %out[%c6, %x] : memref<7x?xi32>
    }
    gpu.terminator
  }
  return %out : memref<7x?xi32>
}

// -----

// clusters of blocks, in a launch and in a kernel
// f([[0] * 4] * 6, 2) == [[b // 2, b % 2, 3, 2] for b in range(6)]
// f([[0] * 4] * 6, 4) raises ValueError
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @sizes(%out: memref<6x4xindex>) kernel {
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %block = gpu.block_id x
      %clusters = gpu.cluster_dim x
      %blocks = gpu.cluster_dim_blocks x
      memref.store %clusters, %out[%block, %c2] : memref<6x4xindex>
      memref.store %blocks, %out[%block, %c3] : memref<6x4xindex>
      gpu.return
    }
  }
  func.func @f(%out: memref<6x4xindex>, %n: index) -> memref<6x4xindex> {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c6 = arith.constant 6 : index
    gpu.launch clusters(%a, %b, %c) in (%cx = %n, %cy = %c1, %cz = %c1) blocks(%i, %j, %k) in (%gx = %c6, %gy = %c1, %gz = %c1)
        threads(%x, %y, %z) in (%bx = %c1, %by = %c1, %bz = %c1) {
      %cluster = gpu.cluster_id x
      %within = gpu.cluster_block_id x
      memref.store %cluster, %out[%i, %c0] : memref<6x4xindex>
      memref.store %within, %out[%i, %c1] : memref<6x4xindex>
      gpu.terminator
    }
    gpu.launch_func @kernels::@sizes clusters in (%n, %c1, %c1) blocks in (%c6, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%out : memref<6x4xindex>)
    return %out : memref<6x4xindex>
  }
}

// -----

// one lane works on its subgroup's vectors
// f(list(range(64))) == [t + (496 if t < 32 else 1520) for t in range(64)]
func.func @f(%out: memref<64xi32>) -> memref<64xi32> {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%i, %j, %k) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%bx = %c64, %by = %c1, %bz = %c1) {
    %lane = gpu.lane_id
    %own = vector.load %out[%x] : memref<64xi32>, vector<1xi32>
    %part, %total = gpu.warp_execute_on_lane_0(%lane)[32] args(%own : vector<1xi32>) -> (vector<1xi32>, i32) {
    ^bb0(%all: vector<32xi32>):
      %sum = vector.reduction <add>, %all : vector<32xi32> into i32
      gpu.yield %all, %sum : vector<32xi32>, i32
    }
    %element = vector.extract %part[0] : i32 from vector<1xi32>
    %0 = arith.addi %element, %total : i32
    memref.store %0, %out[%x] : memref<64xi32>
    gpu.terminator
  }
  return %out : memref<64xi32>
}

// -----

// matrix ops: each of two subgroups makes its rows of -(a @ a.T + 1), but for the first of each thread's elements
// f(np.arange(1024).reshape(32, 32) % 7, np.zeros((32, 16)), 0) == (A := np.arange(1024).reshape(32, 32) % 7, -(A @ A[:16].T + 1) * np.tile([-1] + [1] * 7, 2))[1]
// f(np.zeros((31, 32)), np.zeros((32, 16)), 0) raises IndexError
// f(np.zeros((32, 32)), np.zeros((32, 16)), 8) raises IndexError
!a = !gpu.mma_matrix<16x16xf16, "AOp">
!b = !gpu.mma_matrix<16x16xf16, "BOp">
!c = !gpu.mma_matrix<16x16xf32, "COp">
func.func @f(%in: memref<?x32xf16>, %out: memref<32x16xf32>, %element: index) -> memref<32x16xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %one = arith.constant 1.0 : f32
  gpu.launch blocks(%i, %j, %k) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%bx = %c32, %by = %c2, %bz = %c1) {
    %row = arith.muli %y, %c16 : index
    %ones = gpu.subgroup_mma_constant_matrix %one : !c
    %product = scf.for %column = %c0 to %c32 step %c16 iter_args(%sum = %ones) -> !c {
      %a = gpu.subgroup_mma_load_matrix %in[%row, %column] {leadDimension = 32 : index} : memref<?x32xf16> -> !a
      %b = gpu.subgroup_mma_load_matrix %in[%c0, %column] {leadDimension = 32 : index, transpose} : memref<?x32xf16> -> !b
      %next = gpu.subgroup_mma_compute %a, %b, %sum {b_transpose} : !a, !b -> !c
      scf.yield %next : !c
    }
    %negated = gpu.subgroup_mma_elementwise negatef %product : (!c) -> !c
    %kept = gpu.subgroup_mma_extract_thread_local %product[%element] : !c -> f32
    %result = gpu.subgroup_mma_insert_thread_local %kept, %negated[%element] : f32, !c -> !c
    gpu.subgroup_mma_store_matrix %result, %out[%row, %c0] {leadDimension = 16 : index} : !c, memref<32x16xf32>
    gpu.terminator
  }
  return %out : memref<32x16xf32>
}

// -----

// a product of unsigned and signed bytes
// f([[-56] * 16] * 16, [[0] * 16] * 16) == [[16 * 200 * -56] * 16] * 16
!a = !gpu.mma_matrix<16x16xui8, "AOp">
!b = !gpu.mma_matrix<16x16xsi8, "BOp">
!c = !gpu.mma_matrix<16x16xi32, "COp">
func.func @f(%in: memref<16x16xi8>, %out: memref<16x16xi32>) -> memref<16x16xi32> {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  gpu.launch blocks(%i, %j, %k) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%bx = %c32, %by = %c1, %bz = %c1) {
    %a = gpu.subgroup_mma_load_matrix %in[%i, %j] {leadDimension = 16 : index} : memref<16x16xi8> -> !a
    %b = gpu.subgroup_mma_load_matrix %in[%i, %j] {leadDimension = 16 : index} : memref<16x16xi8> -> !b
    %c = gpu.subgroup_mma_load_matrix %out[%i, %j] {leadDimension = 16 : index} : memref<16x16xi32> -> !c
    %d = gpu.subgroup_mma_compute %a, %b, %c : !a, !b -> !c
    gpu.subgroup_mma_store_matrix %d, %out[%i, %j] {leadDimension = 16 : index} : !c, memref<16x16xi32>
    gpu.terminator
  }
  return %out : memref<16x16xi32>
}

// -----

// sparse libraries
// refused: gpu.create_* gpu.destroy_* gpu.sddmm* gpu.set_csr_pointers gpu.spgemm_* gpu.spmat_get_size gpu.spmm* gpu.spmv*
// because: these are calls of cuSPARSE; the sparse_tensor dialect does the same work on the CPU
// error: needs a GPU vendor's sparse library
func.func @f(%x: memref<?xf32>, %n: index) {
  %0 = gpu.wait async
  %vector, %1 = gpu.create_dn_tensor async [%0] %x, %n : index into memref<?xf32>
  %2 = gpu.destroy_dn_tensor async [%1] %vector
  return
}

// -----

// compiled kernels
// refused: gpu.binary
// because: it holds machine code for a GPU
// error: holds code for a GPU
gpu.binary @kernels [#gpu.object<#nvvm.target, "code">]
