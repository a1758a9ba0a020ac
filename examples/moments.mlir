// The mean and the variance of an array.
func.func @moments(%x: tensor<?xf64>) -> (f64, f64) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0.0> : tensor<f64>
  %size = tensor.dim %x, %c0 : tensor<?xf64>
  %size_i64 = arith.index_cast %size : index to i64
  %n = arith.sitofp %size_i64 : i64 to f64

  %sum = linalg.reduce { arith.addf } ins(%x : tensor<?xf64>) outs(%zero : tensor<f64>) dimensions = [0]
  %total = tensor.extract %sum[] : tensor<f64>
  %mean = arith.divf %total, %n : f64

  %squares = linalg.reduce ins(%x : tensor<?xf64>) outs(%zero : tensor<f64>) dimensions = [0]
    (%value: f64, %partial: f64) {
      %deviation = arith.subf %value, %mean : f64
      %square = arith.mulf %deviation, %deviation : f64
      %next = arith.addf %partial, %square : f64
      linalg.yield %next : f64
    }
  %spread = tensor.extract %squares[] : tensor<f64>
  %variance = arith.divf %spread, %n : f64
  return %mean, %variance : f64, f64
}
