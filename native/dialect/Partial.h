#pragma once

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/MLIRContext.h"

namespace mlirjit {

/// Another project's dialect, whose ops have no classes. What a subclass does not parse is opaque.
class PartialDialect : public mlir::Dialect {
public:
  PartialDialect(llvm::StringRef name, mlir::MLIRContext *context, mlir::TypeID id)
      : Dialect(name, context, id) {
    allowUnknownOperations();
    allowUnknownTypes();
  }

  mlir::Attribute parseAttribute(mlir::DialectAsmParser &parser, mlir::Type type) const override {
    return mlir::OpaqueAttr::get(mlir::StringAttr::get(getContext(), getNamespace()),
                                 parser.getFullSymbolSpec(),
                                 type ? type : mlir::NoneType::get(getContext()));
  }
};

/// Registers a dialect of the class `Partial` under each name. Call it once for each class.
template <typename Partial>
void registerPartialDialects(mlir::DialectRegistry &registry,
                             llvm::ArrayRef<llvm::StringRef> names) {
  static const auto *ids = new mlir::SelfOwningTypeID[names.size()];
  for (size_t i = 0; i < names.size(); ++i)
    registry.insert(ids[i], names[i], [i, name = names[i]](mlir::MLIRContext *context) {
      return context->getOrLoadDialect(name, ids[i], [&] {
        return std::unique_ptr<mlir::Dialect>(new Partial(name, context, ids[i]));
      });
    });
}

} // namespace mlirjit
