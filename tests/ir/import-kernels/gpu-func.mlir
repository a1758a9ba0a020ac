// RUN: mlirjit opt %s --pipeline=import-kernels | filecheck %s

// CHECK-NOT: gpu.module
// CHECK: func.func @fill(%{{.*}}: memref<?xf32>, {{.*}}: index) attributes {mlirjit.kernel}
// CHECK: gpu.launch
// CHECK: memref.alloca() {mlirjit.shared} : memref<8xf32>
// CHECK: gpu.terminator
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @fill(%out: memref<?xf32>) workgroup(%tile: memref<8xf32, #gpu.address_space<workgroup>>) kernel {
      %i = gpu.thread_id x
      %x = memref.load %tile[%i] : memref<8xf32, #gpu.address_space<workgroup>>
      memref.store %x, %out[%i] : memref<?xf32>
      gpu.return
    }
  }
}
