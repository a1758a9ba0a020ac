// arithmetic
// f(-11, 4, -1) == -7, -15, -44, -2, 4611686018427387901, -2, 4611686018427387902, -3, -3, 1, 4, -11, -15, -176, -1, 1152921504606846975, 4, -11, -11, 4, False, -1, 255, 64, 5, True
func.func @f(%a: index, %b: index, %n: i8) -> (index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, i1, index, index, index, index, i1) {
  %add = index.add %a, %b
  %sub = index.sub %a, %b
  %mul = index.mul %a, %b
  %divs = index.divs %a, %b
  %divu = index.divu %a, %b
  %ceildivs = index.ceildivs %a, %b
  %ceildivu = index.ceildivu %a, %b
  %floordivs = index.floordivs %a, %b
  %rems = index.rems %a, %b
  %remu = index.remu %a, %b
  %and = index.and %a, %b
  %or = index.or %a, %b
  %xor = index.xor %a, %b
  %shl = index.shl %a, %b
  %shrs = index.shrs %a, %b
  %shru = index.shru %a, %b
  %maxs = index.maxs %a, %b
  %maxu = index.maxu %a, %b
  %mins = index.mins %a, %b
  %minu = index.minu %a, %b
  %cmp = index.cmp ult(%a, %b)
  %casts = index.casts %n : i8 to index
  %castu = index.castu %n : i8 to index
  %sizeof = index.sizeof
  %constant = index.constant 5
  %true = index.bool.constant true
  return %add, %sub, %mul, %divs, %divu, %ceildivs, %ceildivu, %floordivs, %rems, %remu, %and, %or, %xor, %shl, %shrs, %shru, %maxs, %maxu, %mins, %minu, %cmp, %casts, %castu, %sizeof, %constant, %true : index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, index, i1, index, index, index, index, i1
}
