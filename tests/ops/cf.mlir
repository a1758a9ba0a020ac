// branches and an assertion
// f(1, True) == 1
// f(7, True) == 14
// f(1, False) raises AssertionError
func.func @f(%n: i32, %ok: i1) -> i32 {
  cf.assert %ok, "not ok"
  %twice = arith.addi %n, %n : i32
  cf.switch %n : i32, [default: ^test, 1: ^end(%n : i32)]
^test:
  cf.cond_br %ok, ^double, ^end(%n : i32)
^double:
  cf.br ^end(%twice : i32)
^end(%r: i32):
  return %r : i32
}
