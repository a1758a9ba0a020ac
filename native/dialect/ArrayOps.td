// Sorts, Fourier transforms and factorisations, on memrefs of any strides.
//
// Each works on the last one or two axes of its operands, and is repeated over the axes before
// them, which all operands share. No output may overlap another operand. The ops never fault on
// their data: one that can fail has a `status`, which is zero where it has not.

// `signature` has a word for each memref, as in "T:mn". Before the colon is the element type: T
// that of the first operand, R its real part, C its complex form, I i32, N i64, or X for any float
// or complex type. After it is a letter for the size of each core axis.
class ArrayOp<string mnemonic, string signature> : Mlirjit_Op<mnemonic> {
  let hasVerifier = 1;
  let extraClassDefinition =
      "::llvm::LogicalResult $cppClass::verify() { return verifyArrayOp(*this); }";
  let extraClassDeclaration =
      "static constexpr ::llvm::StringLiteral signature = \"" # signature # "\";";
}

defvar Input = Arg<AnyStridedMemRef, "", [MemRead]>;
defvar Output = Arg<AnyStridedMemRef, "", [MemWrite]>;
defvar OptionalOutput = Arg<Optional<AnyStridedMemRef>, "", [MemWrite]>;

def SortOp : ArrayOp<"sort", "T:n"> {
  let summary = "Sorts in place, in NumPy's order: NaNs go last";
  let arguments = (ins Arg<AnyStridedMemRef, "", [MemRead, MemWrite]>:$values,
                       UnitAttr:$stable, UnitAttr:$is_unsigned);
}

def ArgsortOp : ArrayOp<"argsort", "T:n N:n"> {
  let summary = "The indices that would sort the values";
  let arguments = (ins Input:$values, Output:$indices, UnitAttr:$stable, UnitAttr:$is_unsigned);
}

def FftOp : ArrayOp<"fft", "X:m X:n"> {
  let summary = "A discrete Fourier transform of any positive length, times `scale`";
  let description = [{
    With `inverse` the exponent is positive. A real signal of length n has a spectrum of n / 2 + 1
    complex numbers: it is the source of a forward transform, or the destination of an inverse one.
    `scale` has no derivative.
  }];
  let arguments = (ins Input:$source, Output:$destination, F64:$scale, UnitAttr:$inverse);
}

def LuOp : ArrayOp<"lu", "T:nn T:nn I:n"> {
  let summary = "The LU factorisation with partial pivoting, as LAPACK's getrf gives it";
  let description = [{
    The columns of `factors` must be contiguous. Pivots count from one. A singular matrix leaves a
    zero on the diagonal.
  }];
  let arguments = (ins Input:$matrix, Output:$factors, Output:$pivots);
}

def SolveOp : ArrayOp<"solve", "T:nn T:nn I:n T:nr T:nr"> {
  let summary = "Solves a linear system, or its transpose, from the results of `mlirjit.lu`";
  let description = [{
    `matrix` is not read. The derivative goes to it and not to `factors`, which is much cheaper.
  }];
  let arguments = (ins Input:$matrix, Input:$factors, Input:$pivots, Input:$right,
                       Output:$solution, UnitAttr:$transposed);
}

def TriangularSolveOp : ArrayOp<"triangular_solve", "T:nn T:nr T:nr"> {
  let summary = "Solves a system whose matrix is the lower or the upper triangle of `matrix`";
  let arguments = (ins Input:$matrix, Input:$right, Output:$solution, UnitAttr:$upper,
                       UnitAttr:$unit_diagonal);
}

def CholeskyOp : ArrayOp<"cholesky", "T:nn T:nn I:"> {
  let summary = "The lower Cholesky factor, from the lower triangle of `matrix`";
  let arguments = (ins Input:$matrix, Output:$factor, Output:$status);
}

def QrOp : ArrayOp<"qr", "T:mn T:pn T:mp"> {
  let summary = "The QR factorisation. The inner size is min(m, n), or m for the complete one";
  let arguments = (ins Input:$matrix, Output:$r, OptionalOutput:$q);
}

def EighOp : ArrayOp<"eigh", "T:nn R:n I: T:nn"> {
  let summary = "The rising eigenvalues of a Hermitian matrix, from one of its triangles";
  let arguments = (ins Input:$matrix, Output:$values, Output:$status, OptionalOutput:$vectors,
                       UnitAttr:$upper);
}

def EigOp : ArrayOp<"eig", "T:nn C:n I: C:nn"> {
  let summary = "The eigenvalues and right eigenvectors of any finite matrix; it has no derivative";
  let arguments = (ins Input:$matrix, Output:$values, Output:$status, OptionalOutput:$vectors);
}

def SvdOp : ArrayOp<"svd", "T:mn R:k I: T:mp T:qn"> {
  let summary = "The singular value decomposition";
  let description = [{
    `vectors` is empty, or has U and the adjoint of V. Either both are square, or both have the
    inner size min(m, n).
  }];
  let arguments = (ins Input:$matrix, Output:$values, Output:$status,
                       Arg<Variadic<AnyStridedMemRef>, "", [MemWrite]>:$vectors);
}
