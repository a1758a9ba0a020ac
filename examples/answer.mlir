func.func @main() -> f64 {
  %six = arith.constant 6.0 : f64
  %seven = arith.constant 7.0 : f64
  %answer = arith.mulf %six, %seven : f64
  return %answer : f64
}
