#include "targets/cpu/libraries/Lapack.h"

#include "dialect/ArrayOps.h"
#include "support/Faults.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlirjit::arrays;

namespace mlirjit {

static bool hasUnitStride(Value matrix, int64_t axis) {
  return cast<MemRefType>(matrix.getType()).getStridesAndOffset().first[axis] == 1;
}

Lapack::Lapack(Builder &builder, Type element, bool inPython)
    : builder(builder), element(element), real(realTypeOf(element)), isComplex(real != element),
      inPython(inPython) {}

Value Lapack::cell(Value value) {
  Value memory = allocate(builder, {}, value.getType());
  store(builder, value, memory, {});
  return memory;
}

Value Lapack::newVector(Expr size, Type type) { return allocate(builder, size.max(1).get(), type); }

Value Lapack::newColumns(Expr rows, Expr columns) {
  return transposed(builder, allocate(builder, {columns, rows}, element));
}

Value Lapack::columnsOf(Value matrix) {
  Value copy = newColumns(sizeOf(matrix, 0), sizeOf(matrix, 1));
  copyMatrix(builder, matrix, copy);
  return copy;
}

Expr Lapack::leadingSize(Value columns) {
  auto layout = memref::ExtractStridedMetadataOp::create(builder, columns);
  return Expr(builder, layout.getStrides().back()).max(sizeOf(columns, 0)).max(1);
}

void Lapack::copyVector(Value source, Value destination) {
  repeat(builder, sizeOf(destination, 0),
         [&](Expr i) { store(builder, load(builder, source, i.get()), destination, i.get()); });
}

Value Lapack::call(StringRef name, Arguments arguments, bool hasStatus) {
  Type i32 = builder.getI32Type();
  auto integer = [&](int64_t number, Type type) {
    return arith::ConstantIntOp::create(builder, type, number).getResult();
  };
  Value status = hasStatus ? cell(integer(0, i32)) : Value();
  if (status)
    arguments.push_back(status);
  Values operands, lengths;
  for (const Argument &argument : arguments) {
    if (const char *letter = std::get_if<char>(&argument)) {
      operands.push_back(cell(integer(*letter, builder.getI8Type())));
    } else if (const Expr *size = std::get_if<Expr>(&argument)) {
      emitRequire(builder, *size <= INT32_MAX, MLIRJIT_FAULT_MEMORY,
                  "LAPACK cannot take a size of {0}", size->get());
      operands.push_back(cell(size->cast(i32)));
    } else {
      operands.push_back(std::get<Value>(argument));
    }
    // Fortran passes the length of each string after all else. SciPy's wrappers ignore it.
    if (typeOf(operands.back()).getElementType().isInteger(8))
      lengths.push_back(integer(1, builder.getI64Type()));
  }
  operands.append(lengths);
  std::string full = (isComplex ? "cz" : "sd")[real.isF64()] + name.str();
  callRoutine(builder, inPython ? "lapack." + full : full + "_", operands);
  return status ? load(builder, status, {}).get() : Value();
}

Value Lapack::callWithWork(StringRef name, const Arguments &before, ArrayRef<Type> workspaces,
                           const Arguments &after) {
  auto callWith = [&](ValueRange buffers, ArrayRef<Expr> sizes) {
    Arguments all = before;
    for (auto [buffer, size] : llvm::zip(buffers, sizes))
      all.append({buffer, size});
    all.append(after);
    return call(name, all);
  };
  Values buffers = llvm::map_to_vector(workspaces, [&](Type type) {
    return cell(type.isInteger() ? arith::ConstantIntOp::create(builder, type, 0).getResult()
                                 : scalar(builder, type, 0));
  });
  SmallVector<Expr> sizes(buffers.size(), Expr::index(builder, -1));
  callWith(buffers, sizes);
  for (auto [buffer, size, type] : llvm::zip(buffers, sizes, workspaces)) {
    Expr wanted = load(builder, buffer, {});
    if (isa<ComplexType>(type))
      wanted = {builder, complex::ReOp::create(builder, wanted.get())};
    // A float of 32 bits may have rounded the size down.
    if (!type.isInteger())
      wanted = {builder, arith::FPToSIOp::create(builder, builder.getI64Type(),
                                                 (wanted * wanted.real(1 + 0x1p-20)).get())};
    size = wanted.cast(builder.getIndexType()).max(1);
    buffer = newVector(size, type);
  }
  return callWith(buffers, sizes);
}

void Lapack::lu(Value factors, Value pivots) {
  Expr n = sizeOf(factors, 0);
  Value dense = newVector(n, builder.getI32Type());
  call("getrf", {n, n, factors, leadingSize(factors), dense});
  copyVector(dense, pivots);
}

void Lapack::solve(Value factors, Value pivots, Value right, Value solution, bool isTransposed) {
  Expr n = sizeOf(factors, 0);
  Value dense = allocate(builder, n.get(), builder.getI32Type()), x = columnsOf(right);
  copyVector(pivots, dense);
  call("getrs", {isTransposed ? 'T' : 'N', n, sizeOf(x, 1), factors, leadingSize(factors), dense, x,
                 leadingSize(x)});
  copyMatrix(builder, x, solution);
}

void Lapack::triangularSolve(Value matrix, Value right, Value solution, bool isUpper,
                             bool hasUnitDiagonal) {
  // Copying the matrix would take longer than solving for one column.
  bool isFlipped = hasUnitStride(matrix, 1);
  Value a = isFlipped ? transposed(builder, matrix) : matrix, x = columnsOf(right);
  Expr n = sizeOf(a, 0);
  auto solveWith = [&](Value columns) {
    Arguments options = {isUpper != isFlipped ? 'U' : 'L', isFlipped ? 'T' : 'N',
                         hasUnitDiagonal ? 'U' : 'N', n};
    Arguments one = options, many = options;
    one.append({columns, leadingSize(columns), x, n.integer(1)});
    many.insert(many.begin(), 'L');
    many.append({sizeOf(x, 1), cell(scalar(builder, element, 1)), columns, leadingSize(columns), x,
                 leadingSize(x)});
    branch(
        builder, sizeOf(x, 1) == 1, [&] { call("trsv", one, /*hasStatus=*/false); },
        [&] { call("trsm", many, /*hasStatus=*/false); });
  };
  Expr stride(builder, memref::ExtractStridedMetadataOp::create(builder, a).getStrides().back());
  branch(
      builder, Expr::boolean(builder, hasUnitStride(a, 0)) & (stride >= n), [&] { solveWith(a); },
      [&] { solveWith(columnsOf(a)); });
  copyMatrix(builder, x, solution);
}

Value Lapack::cholesky(Value matrix, Value factor) {
  Value a = columnsOf(matrix), zero = scalar(builder, element, 0);
  Value status = call("potrf", {'L', sizeOf(a, 0), a, leadingSize(a)});
  fillMatrix(builder, transposed(builder, factor), [&](Expr j, Expr i) {
    return (i >= j).select(load(builder, a, {i, j}), {builder, zero});
  });
  return status;
}

void Lapack::qr(Value matrix, Value r, Value q) {
  Expr m = sizeOf(matrix, 0), n = sizeOf(matrix, 1), least = m.min(n), inner = sizeOf(r, 0);
  // Q is formed where the reflectors lie, and may be the wider.
  Value a = newColumns(m, n.max(inner)), scales = newVector(least, element);
  repeat(builder, n, [&](Expr j) {
    repeat(builder, m, [&](Expr i) { store(builder, load(builder, matrix, {i, j}), a, {i, j}); });
  });
  callWithWork("geqrf", {m, n, a, leadingSize(a), scales}, element);
  Expr zero(builder, scalar(builder, element, 0));
  fillMatrix(builder, transposed(builder, r),
             [&](Expr j, Expr i) { return (i <= j).select(load(builder, a, {i, j}), zero); });
  if (!q)
    return;
  callWithWork(isComplex ? "ungqr" : "orgqr", {m, inner, least, a, leadingSize(a), scales},
               element);
  copyMatrix(builder, a, q);
}

Value Lapack::eigh(Value matrix, Value values, Value vectors, bool isUpper) {
  Expr n = sizeOf(matrix, 0);
  Value a = columnsOf(matrix), dense = newVector(n, real);
  SmallVector<Type> workspaces = {element, builder.getI32Type()};
  if (isComplex)
    workspaces.insert(workspaces.begin() + 1, real);
  Value status = callWithWork(
      isComplex ? "heevd" : "syevd",
      {vectors ? 'V' : 'N', isUpper ? 'U' : 'L', n, a, leadingSize(a), dense}, workspaces);
  copyVector(dense, values);
  if (vectors)
    copyMatrix(builder, a, vectors);
  return status;
}

/// The vectors of a conjugate pair of eigenvalues come as a real and an imaginary column.
void Lapack::unpackPairs(Value packed, Value imaginary, Value vectors) {
  fillMatrix(builder, vectors, [&](Expr i, Expr j) -> Value {
    Expr part = load(builder, imaginary, j.get()), zero = part.real(0);
    Expr first = (part < zero).select(j - 1, j).max(0);
    Expr y = load(builder, packed, {i, (first + 1).min(sizeOf(packed, 1) - 1)});
    return complex::CreateOp::create(
        builder, ComplexType::get(real), load(builder, packed, {i, first}).get(),
        (part > zero).select(y, (part < zero).select(zero - y, zero)).get());
  });
}

Value Lapack::eig(Value matrix, Value values, Value vectors) {
  Expr n = sizeOf(matrix, 0), kept = vectors ? n : n.integer(1);
  Value a = columnsOf(matrix), right = newColumns(kept, kept), first = newVector(n, element);
  // For a real matrix it has the imaginary parts, and for a complex one it is a workspace.
  Value second = newVector(n * 2, real);
  Arguments before = {'N', vectors ? 'V' : 'N', n, a, leadingSize(a), first}, after;
  (isComplex ? after : before).push_back(second);
  before.append({right, n.integer(1), right, leadingSize(right)});
  Value status = callWithWork("geev", before, element, after);
  if (isComplex) {
    copyVector(first, values);
    if (vectors)
      copyMatrix(builder, right, vectors);
    return status;
  }
  repeat(builder, n, [&](Expr i) {
    store(builder,
          complex::CreateOp::create(builder, ComplexType::get(real),
                                    load(builder, first, i.get()).get(),
                                    load(builder, second, i.get()).get()),
          values, i.get());
  });
  if (vectors)
    unpackPairs(right, second, vectors);
  return status;
}

Value Lapack::svd(Value matrix, Value values, Value u, Value vh) {
  Expr m = sizeOf(matrix, 0), n = sizeOf(matrix, 1), least = m.min(n), one = m.integer(1);
  Value a = columnsOf(matrix), dense = newVector(least, real);
  Value left = u ? newColumns(m, sizeOf(u, 1)) : newColumns(one, one);
  Value right = u ? newColumns(sizeOf(vh, 0), n) : left;
  Value job = cell(arith::ConstantIntOp::create(builder, builder.getI8Type(), 'N'));
  if (u) {
    Expr isThin = (sizeOf(u, 1) == least) & (sizeOf(vh, 0) == least);
    store(builder, isThin.select(one * 'S', one * 'A').cast(builder.getI8Type()), job, {});
    // LAPACK leaves the vectors of an empty matrix unset.
    branch(builder, least == 0, [&] {
      Expr on(builder, scalar(builder, element, 1)), off(builder, scalar(builder, element, 0));
      for (Value vectors : {left, right})
        fillMatrix(builder, vectors, [&](Expr i, Expr j) { return (i == j).select(on, off); });
    });
  }
  Arguments after = {newVector(least * 8, builder.getI32Type())};
  if (isComplex)
    after.insert(after.begin(),
                 newVector(least * (u ? (least * 5 + 7).max((m + n) * 2 + 1) : one * 7), real));
  Value status = callWithWork(
      "gesdd",
      {job, m, n, a, leadingSize(a), dense, left, leadingSize(left), right, leadingSize(right)},
      element, after);
  copyVector(dense, values);
  if (u) {
    copyMatrix(builder, left, u);
    copyMatrix(builder, right, vh);
  }
  return status;
}

} // namespace mlirjit
