// The mean payoff of a call option, given a standard normal draw for each path.
func.func @mean_payoff(%draws: tensor<?xf64>, %spot: f64, %strike: f64, %drift: f64, %spread: f64) -> f64 {
  %zero = arith.constant 0.0 : f64
  %start = arith.constant dense<0.0> : tensor<f64>
  %total = linalg.reduce ins(%draws : tensor<?xf64>) outs(%start : tensor<f64>) dimensions = [0]
    (%draw: f64, %sum: f64) {
      %shock = arith.mulf %spread, %draw : f64
      %exponent = arith.addf %drift, %shock : f64
      %growth = math.exp %exponent : f64
      %price = arith.mulf %spot, %growth : f64
      %gain = arith.subf %price, %strike : f64
      %payoff = arith.maximumf %gain, %zero : f64
      %next = arith.addf %sum, %payoff : f64
      linalg.yield %next : f64
    }
  %c0 = arith.constant 0 : index
  %paths = tensor.dim %draws, %c0 : tensor<?xf64>
  %whole = arith.index_cast %paths : index to i64
  %count = arith.sitofp %whole : i64 to f64
  %sum = tensor.extract %total[] : tensor<f64>
  %mean = arith.divf %sum, %count : f64
  return %mean : f64
}
