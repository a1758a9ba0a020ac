// between tensors and buffers
// f([1, 2], [3, 4], [0, 0]) == [1, 2], [4, 6]
!t = tensor<2xf32>
!m = memref<2xf32>
func.func @f(%x: !t, %y: !m, %out: !m) -> (!m, !m) {
  %copy = bufferization.alloc_tensor() copy(%x) : !t
  %read = bufferization.to_tensor %y restrict : !m to !t
  %sum = arith.addf %copy, %read : !t
  bufferization.dealloc_tensor %copy : !t
  bufferization.materialize_in_destination %sum in writable %out : (!t, !m) -> ()
  %buffer = bufferization.to_buffer %x read_only : !t to !m
  %clone = bufferization.clone %buffer : !m to !m
  return %clone, %out : !m, !m
}

// -----

// a deallocation that spares what is retained
// f([1, 2], True) == [1, 2], True
!m = memref<2xf32>
func.func @f(%x: !m, %owned: i1) -> (!m, i1) {
  %kept = bufferization.clone %x : !m to !m
  %freed = memref.alloc() : !m
  %dealloc = bufferization.dealloc (%kept, %freed : !m, !m) if (%owned, %owned) retain (%kept : !m)
  return %kept, %dealloc : !m, i1
}
