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

// -----

// tensors through an indirect call, whose callee writes to its own copy
// f([1, 2], True) == [2, 4], [0, 4]
// f([1, 2], False) == [2, 4], [2, 4]
!t = tensor<?xf32>
func.func private @clear(%x: !t) -> !t {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %r = tensor.insert %zero into %x[%c0] : !t
  return %r : !t
}
func.func private @same(%x: !t) -> !t {
  return %x : !t
}
func.func @f(%x: !t, %first: i1) -> (!t, !t) {
  %clear = func.constant @clear : (!t) -> !t
  %same = func.constant @same : (!t) -> !t
  %g = arith.select %first, %clear, %same : (!t) -> !t
  %y = arith.addf %x, %x : !t
  %r = func.call_indirect %g(%y) : (!t) -> !t
  return %y, %r : !t, !t
}
