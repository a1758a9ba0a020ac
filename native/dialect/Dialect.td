// The mlirjit dialect: what upstream's ops cannot express.

include "dialect/Attributes.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "mlir/Interfaces/ViewLikeInterface.td"

def Mlirjit_Dialect : Dialect {
  let name = "mlirjit";
  let cppNamespace = "::mlirjit";
  let summary = "Run-time checks, Python's indexing, custom derivatives, and library routines";
  let description = [{
    The ops have no custom syntax. In generic form, the frontend can write them as text, and any
    MLIR tool that allows unregistered dialects can read them. Saved executables and pickles hold
    that text, so an op's name, operands and attributes must stay valid in every later release.
  }];

  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;

  let extraClassDeclaration = [{
    /// The name of each attribute in Attributes.td.
    struct Marks {
  }] # !interleave(!foreach(mark, AllMarks, mark.constant), "\n") # [{
    };

    struct MarkSpecification {
      ::llvm::StringLiteral name;
      ::llvm::function_ref<bool(::mlir::Attribute)> accepts;
      ::llvm::StringLiteral expected, owners;
    };

    static ::llvm::ArrayRef<MarkSpecification> getMarkSpecifications() {
      static const MarkSpecification all[] = {
  }] # !interleave(!foreach(mark, AllMarks, mark.specification), "\n") # [{
      };
      return all;
    }
  }];
}

class Mlirjit_Op<string mnemonic, list<Trait> traits = []> : Op<Mlirjit_Dialect, mnemonic, traits>;

// Writing to the call's status keeps an op alive and in order, though it touches no buffer.
def CallStatus : Resource<"::mlirjit::CallStatus">;
defvar WritesCallStatus = MemoryEffects<[MemWrite<CallStatus>]>;

def RequireOp : Mlirjit_Op<"require", [WritesCallStatus]> {
  let summary = "Faults unless a condition holds";
  let description = [{
    If `condition` is false, the call ends with the `mlirjit_status` in `status`, at this op's
    location. The first two `details` replace "{0}" and "{1}" in `message`. If there are more than
    two, the fault carries the address of an array of them all.

    ```mlir
    "mlirjit.require"(%ok, %n) {status = 3, message = "size {0} is negative"} : (i1, i64) -> ()
    ```
  }];
  let arguments = (ins I1:$condition, Variadic<AnySignlessIntegerOrIndex>:$details,
                       I64Attr:$status, StrAttr:$message);
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def WarnOp : Mlirjit_Op<"warn", [WritesCallStatus]> {
  let summary = "Has the call give a RuntimeWarning if a condition holds";
  let description = [{
    The host gives the warning when the call ends. Only the first warning of a call counts.
  }];
  let arguments = (ins I1:$condition, StrAttr:$message);
}

def WrapIndexOp : Mlirjit_Op<"index", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
                                       DeclareOpInterfaceMethods<ConditionallySpeculatable>]> {
  let summary = "Python's indexing: a negative index counts from the end";
  let description = [{
    Gives `position + size` if `position` is negative, and otherwise `position`. With `axis`, a
    result outside [0, size) is a fault that names the axis. Without it, the op is pure.

    ```mlir
    %at = "mlirjit.index"(%i, %size) {axis = 0} : (index, index) -> index
    ```
  }];
  let arguments = (ins Index:$position, Index:$size,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$axis);
  let results = (outs Index:$result);
}

def PlaceOp : Mlirjit_Op<"place", [WritesCallStatus]> {
  let summary = "Names the kernel thread that later faults belong to";
  let description = [{
    Applies to the ops after it in its block, nested ones included, until the next `mlirjit.place`.
  }];
  let arguments = (ins Index:$block_x, Index:$block_y, Index:$block_z,
                       Index:$thread_x, Index:$thread_y, Index:$thread_z);
}

def StopGradientOp : Mlirjit_Op<"constant", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "The identity, with a derivative of zero";
  let description = [{
    With `strict`, it is a compile error for `value` to have a derivative. Together with
    `mlirjit.slope`, this expresses a custom derivative: `constant(f(x)) + slope(x, df(x))`.
  }];
  let arguments = (ins FloatLike:$value, UnitAttr:$strict);
  let results = (outs FloatLike:$result);
}

def SlopeOp : Mlirjit_Op<"slope", [Pure, AllTypesMatch<["value", "slope", "result"]>]> {
  let summary = "Zero, with a given derivative";
  let description = [{
    Gives -0, the identity of float addition. Its derivative by `value` is `slope`, and it has none
    by `slope`.
  }];
  let arguments = (ins FloatLike:$value, FloatLike:$slope);
  let results = (outs FloatLike:$result);
}

def PullbackOp : Mlirjit_Op<"pullback", [AttrSizedOperandSegments]> {
  let summary = "Gives arrays a derivative by others, as a vector-Jacobian product";
  let description = [{
    It changes nothing, and its regions run only in a derivative. `reverse` takes a cotangent for
    each output, and yields one for each input. `forward` takes a tangent for each input, and yields
    what to add to that of each output. Either may be empty if no derivative in that mode is taken.
  }];
  let arguments = (ins Variadic<AnyMemRef>:$inputs, Variadic<AnyMemRef>:$outputs);
  let regions = (region MaxSizedRegion<1>:$reverse, MaxSizedRegion<1>:$forward);
}

def StackOp : Mlirjit_Op<"stack", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "A placeholder for a tape that a function will get as an argument";
  let description = [{
    Exists only during reverse-mode differentiation, which adds the arguments once it knows which
    tapes the called functions need.
  }];
  let results = (outs AnyMemRef:$handle);
}

def BytesOp : Mlirjit_Op<"bytes", [Pure, ViewLikeOpInterface]> {
  let summary = "The memory of a memref as bytes, for a `memref.view` of another element type";
  let description = [{
    The result starts where the source's offset counts from. Its size is a dummy, so nothing checks
    that an access stays in the source.
  }];
  let arguments = (ins AnyStridedMemRef:$source);
  let results = (outs MemRefRankOf<[I8], [1]>:$result);
  let extraClassDeclaration = "::mlir::Value getViewSource() { return getSource(); }";
}

def RoutineOp : Mlirjit_Op<"routine", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Calls a C function of a library that the loader finds, such as NumPy or LAPACK";
  let description = [{
    A memref is passed as the address of its first element. The function keeps no address, and
    writes only to the operands at the positions in `written`. With `stateful` it also has effects
    that its operands do not show, so it keeps its order. With `reads` it reads
    such memory. Without `callee`, the first operand is the function's address.

    Three callees are expanded inline, for the words of runtime/heap.h. `heap.load` takes an
    address, the place of a word after it, and a constant for the kind of word; two kinds never
    overlap. `heap.store` takes the new word too. `heap.view` gives the memref at an address.

    ```mlir
    %y = "mlirjit.routine"(%x) {callee = "scipy.special.dawsn.d_d"} : (f64) -> f64
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$arguments, OptionalAttr<StrAttr>:$callee,
                       DefaultValuedAttr<DenseI32ArrayAttr, "{}">:$written, UnitAttr:$stateful,
                       UnitAttr:$reads);
  let results = (outs Optional<AnyType>:$result);
  let hasVerifier = 1;
}

include "dialect/ArrayOps.td"
