// poison that is not chosen, and a block that is not reached, beside a function of tensors
// f(True, [1, 2], 5) == 5, [2, 4]
// f(False, [1, 2], 5) raises AssertionError
func.func private @checked(%ok: i1, %n: i32) -> i32 {
  cf.cond_br %ok, ^good, ^bad
^good:
  return %n : i32
^bad:
  ub.unreachable
}
func.func @never(%x: tensor<2xf32>) -> tensor<2xf32> {
  ub.unreachable
}
func.func @f(%ok: i1, %x: tensor<2xf32>, %n: i32) -> (i32, tensor<2xf32>) {
  %poison = ub.poison : i32
  %same = func.call @checked(%ok, %n) : (i1, i32) -> i32
  %select = arith.select %ok, %same, %poison : i32
  %addf = arith.addf %x, %x : tensor<2xf32>
  return %select, %addf : i32, tensor<2xf32>
}
