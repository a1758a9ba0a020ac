// direct and indirect calls
// f(3) == 12
func.func private @twice(%x: i32) -> i32 {
  %r = arith.addi %x, %x : i32
  return %r : i32
}
func.func @f(%x: i32) -> i32 {
  %g = func.constant @twice : (i32) -> i32
  %a = func.call @twice(%x) : (i32) -> i32
  %b = func.call_indirect %g(%a) : (i32) -> i32
  return %b : i32
}
