// The source of the files beside it, which every later release must load. It uses all that saved
// code imports from the runtime: allocation, threads, faults, constructors and a user's symbol.
func.func private @weight(f64) -> f64
memref.global "private" constant @ones : memref<20000xf32> = dense<1.0>
memref.global @calls : memref<i64> = dense<0>

func.func @layer(%x: tensor<?x?xf32>, %w: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x?xf32>
  %n = tensor.dim %w, %c1 : tensor<?x?xf32>
  %empty = tensor.empty(%m, %n) : tensor<?x?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %product = linalg.matmul ins(%x, %w : tensor<?x?xf32>, tensor<?x?xf32>)
      outs(%zeros : tensor<?x?xf32>) -> tensor<?x?xf32>
  %result = math.tanh %product : tensor<?x?xf32>
  return %result : tensor<?x?xf32>
}

func.func @one(%i: index) -> f32 {
  %ones = memref.get_global @ones : memref<20000xf32>
  %value = memref.load %ones[%i] : memref<20000xf32>
  return %value : f32
}

func.func @weigh(%x: f64) -> (f64, i64) {
  %step = arith.constant 1 : i64
  %calls = memref.get_global @calls : memref<i64>
  %before = memref.load %calls[] : memref<i64>
  %after = arith.addi %before, %step : i64
  memref.store %after, %calls[] : memref<i64>
  %weight = call @weight(%x) : (f64) -> f64
  return %weight, %after : f64, i64
}
