// quantising a tensor, by layer and by channel
// f([2, -4], [5, 7]) == [7, -5], [2, 16]
!q = !quant.uniform<i8:f32, 0.5:3>
!channels = !quant.uniform<i8:f32:0, {0.5:1, 2.0:-1}>
func.func @f(%x: tensor<2xf32>, %stored: tensor<2xi8>) -> (tensor<2xi8>, tensor<2xf32>) {
  %q = quant.qcast %x : tensor<2xf32> to tensor<2x!q>
  %scast = quant.scast %q : tensor<2x!q> to tensor<2xi8>
  %c = quant.scast %stored : tensor<2xi8> to tensor<2x!channels>
  %dcast = quant.dcast %c : tensor<2x!channels> to tensor<2xf32>
  return %scast, %dcast : tensor<2xi8>, tensor<2xf32>
}

// -----

// a scalar that passes through a function, and is clamped to the range that is stored
// f(3) == 3
// f(1000.0) == 95
// f(-1000.0) == -5
!q = !quant.uniform<u8<0:200>:f32, 0.5:10>
func.func private @restore(%q: !q) -> f32 {
  %r = quant.dcast %q : !q to f32
  return %r : f32
}
func.func @f(%x: f32) -> f32 {
  %q = quant.qcast %x : f32 to !q
  %call = func.call @restore(%q) : (!q) -> f32
  return %call : f32
}

// -----

// an unranked tensor, which saturates
// f([[2, -4000], [4000, 0]]) == [[2, -64], [63.5, 0]]
!q = !quant.uniform<i8:f32, 0.5>
func.func @f(%x: tensor<*xf32>) -> tensor<*xf32> {
  %q = quant.qcast %x : tensor<*xf32> to tensor<*x!q>
  %dcast = quant.dcast %q : tensor<*x!q> to tensor<*xf32>
  return %dcast : tensor<*xf32>
}
