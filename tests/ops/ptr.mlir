// loads, stores and arithmetic
// f([1, 2, 3, 4], 9) == 2, 9, 4, 0
!p = !ptr.ptr<#ptr.generic_space>
!buffer = memref<4xi32, #ptr.generic_space>
func.func @f(%x: memref<4xi32>, %v: i32) -> (i32, i32, i64, i64) {
  %c1 = arith.constant 1 : index
  %buffer = memref.memory_space_cast %x : memref<4xi32> to !buffer
  %p = ptr.to_ptr %buffer : !buffer -> !p
  %size = ptr.type_offset i32 : index
  %q = ptr.ptr_add %p, %size : !p, index
  %0 = ptr.load %q : !p -> i32
  ptr.store %v, %q : i32, !p
  %metadata = ptr.get_metadata %buffer : !buffer
  %again = ptr.from_ptr %p metadata %metadata : !p -> !buffer
  %1 = memref.load %again[%c1] : !buffer
  %2 = ptr.ptr_diff %q, %p : !p -> i64
  %null = ptr.constant #ptr.null : !p
  %3 = ptr.ptr_diff %null, %null : !p -> i64
  return %0, %1, %2, %3 : i32, i32, i64, i64
}

// -----

// masked memory
// f([1, 2, 3, 4], [5, 6, 7, 8], [1, 0, 1, 1], [12, 8, 4, 0]) == [1, 6, 3, 4], [4, 6, 2, 1], [5, 2, 7, 8], [8, 7, 7, 5]
!p = !ptr.ptr<#ptr.generic_space>
!buffer = memref<4xi32, #ptr.generic_space>
!v = vector<4xi32>
func.func @f(%x: memref<4xi32>, %b: !v, %m: vector<4xi1>, %offsets: vector<4xi64>) -> (!v, !v, !v, !v) {
  %buffer = memref.memory_space_cast %x : memref<4xi32> to !buffer
  %p = ptr.to_ptr %buffer : !buffer -> !p
  %ps = ptr.ptr_add %p, %offsets : !p, vector<4xi64>
  %0 = ptr.masked_load %p, %m, %b alignment = 4 : !p -> !v
  %1 = ptr.gather %ps, %m, %b alignment = 4 : vector<4x!p> -> !v
  ptr.masked_store %b, %p, %m alignment = 4 : !v, !p
  %2 = ptr.load %p alignment = 4 : !p -> !v
  ptr.scatter %b, %ps, %m alignment = 4 : !v, vector<4x!p>
  %3 = ptr.load %p alignment = 4 : !p -> !v
  return %0, %1, %2, %3 : !v, !v, !v, !v
}

// -----

// an address in one of LLVM's spaces
// f(24) == 24
!p = !ptr.ptr<#llvm.address_space<0>>
func.func @f(%n: i64) -> i64 {
  %p = ptr.constant #ptr.address<4096> : !p
  %q = ptr.ptr_add %p, %n : !p, i64
  %0 = ptr.ptr_diff %q, %p : !p -> i64
  return %0 : i64
}

// -----

// a buffer that is used only through its pointer, which an llvm.func takes
// f(7, 1000) == 7
!p = !ptr.ptr<#llvm.address_space<0>>
!buffer = memref<?xi32, #llvm.address_space<0>>
llvm.func internal @get(%p: !p) -> i32 {
  %0 = ptr.load %p atomic acquire alignment = 4 : !p -> i32
  llvm.return %0 : i32
}
func.func @f(%v: i32, %n: index) -> i32 {
  %zero = arith.constant 0 : i32
  %buffer = memref.alloc(%n) : !buffer
  %p = ptr.to_ptr %buffer : !buffer -> !p
  ptr.store %v, %p : i32, !p
  %other = memref.alloc(%n) : !buffer
  %q = ptr.to_ptr %other : !buffer -> !p
  ptr.store volatile %zero, %q : i32, !p
  %0 = llvm.call @get(%p) : (!p) -> i32
  return %0 : i32
}

// -----

// a pointer from Python, seen as a memref of static shape
// f(np.array([5, 6], "i4")) == 6
!p = !ptr.ptr<#ptr.generic_space>
func.func @f(%p: !p) -> i32 {
  %c1 = arith.constant 1 : index
  %buffer = ptr.from_ptr %p : !p -> memref<2xi32, #ptr.generic_space>
  %0 = memref.load %buffer[%c1] : memref<2xi32, #ptr.generic_space>
  return %0 : i32
}
