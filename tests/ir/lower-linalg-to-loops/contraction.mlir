// RUN: mlirjit opt %s --pipeline=lower-linalg-to-loops | filecheck %s
// RUN: mlirjit opt %s --pipeline=lower-linalg-to-loops --target=x86-64-v4 | filecheck %s --check-prefix=WIDE
// RUN: mlirjit opt %s --pipeline='lower-linalg-to-loops{threads=false}' | filecheck %s --check-prefix=SERIAL
// RUN: mlirjit opt %s --pipeline=lower-linalg-to-loops -O0 | filecheck %s --check-prefix=PLAIN

// CHECK: scf.parallel
// CHECK: fma {{.*}} : vector<8xf32>
// CHECK-NOT: linalg.
// WIDE: fma {{.*}} : vector<16xf32>
// SERIAL-NOT: scf.parallel
// SERIAL: fma {{.*}} : vector<8xf32>
// PLAIN-COUNT-3: scf.for
// PLAIN-NOT: vector<
func.func @f(%a: memref<512x512xf32>, %b: memref<512x512xf32>, %c: memref<512x512xf32>) {
  linalg.matmul {mlirjit.apart} ins(%a, %b : memref<512x512xf32>, memref<512x512xf32>) outs(%c : memref<512x512xf32>)
  return
}
