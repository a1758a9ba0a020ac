// globals and functions
// f([1, 2]) == [11, 22]
// f([1, 1]) == [12, 23]
!t = tensor<2xi32>
ml_program.global private @start(dense<[10, 20]> : !t) : !t
ml_program.global private mutable @total(dense<0> : !t) : !t
ml_program.func @same(%x: !t) -> !t {
  ml_program.return %x : !t
}
func.func @f(%x: !t) -> !t {
  %start = ml_program.global_load_const @start : !t
  %total = ml_program.global_load @total : !t
  %sum = arith.addi %total, %x : !t
  ml_program.global_store @total = %sum : !t
  %addi = arith.addi %sum, %start : !t
  return %addi : !t
}

// -----

// a graph, which its tokens order
// f(5) == 5
ml_program.global private mutable @last(0 : i32) : i32
ml_program.subgraph @f(%x: i32) -> i32 {
  %r, %done = ml_program.global_load_graph @last ordering(%stored -> !ml_program.token) : i32
  %start = ml_program.token
  %stored = ml_program.global_store_graph @last = %x ordering(%start -> !ml_program.token) : i32
  ml_program.output %r : i32
}
