// RUN: mlirjit opt %s --pipeline=flatten-modules | filecheck %s

// CHECK: module {
// CHECK-NEXT: func.func private @outer()
// CHECK-NEXT: func.func private @inner()
func.func private @outer()
module @a { module @b { func.func private @inner() } }

// -----
// RUN: not mlirjit opt %s --pipeline=flatten-modules | filecheck %s

// CHECK: @f is defined in more than one module
func.func private @f()
module { func.func private @f() }
